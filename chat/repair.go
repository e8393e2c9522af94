package chat

// notRun answers a call whose result was never stored.
const notRun = "this call has no result: it was interrupted, and may or may not have taken effect."

// Repair returns the conversation as providers demand it: every tool call is
// followed at once by exactly one result, in call order, and no result lacks a
// call. Stray results are moved or dropped, and a missing one becomes a
// failure. A conversation that is already valid is returned as it is.
//
// [Generate] repairs what it sends, so a state may be cancelled, edited or
// trimmed at any point.
func (ms Messages) Repair() Messages {
	if ms.valid() {
		return ms
	}
	results := ms.results()
	repaired := make(Messages, 0, len(ms)+1)
	for at, m := range ms {
		if m.Role == RoleTool || m.Role == RoleRemove {
			continue
		}
		repaired = append(repaired, m)
		for i, call := range m.ToolCalls {
			if result := results[callSite{at, i}]; result != nil {
				repaired = append(repaired, *result)
			} else {
				repaired = append(repaired, call.Failure(notRun))
			}
		}
	}
	return repaired
}

func (ms Messages) valid() bool {
	for at := 0; at < len(ms); at++ {
		m := &ms[at]
		if m.Role == RoleTool || m.Role == RoleRemove {
			return false
		}
		for i := range m.ToolCalls {
			at++
			if at == len(ms) || ms[at].Role != RoleTool || ms[at].ToolCallID != m.ToolCalls[i].ID {
				return false
			}
		}
	}
	return true
}

// A callSite is a call's place. IDs will not do: some servers reuse them.
type callSite struct{ message, call int }

// results gives each result to the nearest call before it with its ID, or
// failing that the first after it. Of two results for one call the later wins.
func (ms Messages) results() map[callSite]*Message {
	results := map[callSite]*Message{}
	sites := map[string][]callSite{} // by ID, in the latest message that has it
	early := map[string]*Message{}
	for at := range ms {
		m := &ms[at]
		if m.Role == RoleTool {
			switch waiting := sites[m.ToolCallID]; len(waiting) {
			case 0:
				early[m.ToolCallID] = m
			case 1:
				results[waiting[0]] = m
			default:
				results[waiting[0]] = m
				sites[m.ToolCallID] = waiting[1:]
			}
			continue
		}
		for _, call := range m.ToolCalls {
			delete(sites, call.ID)
		}
		for i, call := range m.ToolCalls {
			sites[call.ID] = append(sites[call.ID], callSite{at, i})
			results[callSite{at, i}] = early[call.ID]
			delete(early, call.ID)
		}
	}
	return results
}
