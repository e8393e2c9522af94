package wire

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"strconv"

	"github.com/gyregraph/gyre/chat"
)

// A provider's content filter reads the whole history, so a message that it
// refuses would fail every later turn. This file finds such a message and puts a
// note in its place, so that what was refused never reaches the model.
//
// Only what precedes the user's latest message is ever left out, and only if the
// provider refuses it without that message. Otherwise the refusal stands.

const (
	filteredNote = "[A message is left out here, since the provider's content filter refuses it. " +
		"If your answer depends on it, say so and do not guess.]"

	// maxSearches is how many refused messages are sought one by one. After that
	// the rest of the earlier history goes, which bounds the number of requests.
	maxSearches = 4

	// probeTokens limits the reply to a request that only asks whether it is refused.
	probeTokens = 64
)

// earlierTurns returns how many messages precede the user's latest. A thread's
// messages have IDs, so one without that follows them is the program's addition.
func earlierTurns(history chat.Messages) int {
	latest := 0
	for i := len(history) - 1; i >= 0; i-- {
		m := &history[i]
		if m.Role != chat.RoleUser {
			continue
		}
		if m.ID != "" {
			return i
		}
		latest = max(latest, i)
	}
	return latest
}

// wasFiltered reports whether a filter refused the request that ended with err,
// before any of a reply was shown.
func (k *call) wasFiltered(err error) bool {
	r := &k.reply
	return !r.shown && (errors.Is(err, chat.ErrRefusal) || err == nil && r.stoppedByFilter())
}

// recallFiltered leaves out the earlier messages that are known to be refused.
func (k *call) recallFiltered() {
	memory := k.client.memory
	if memory.filtered.Len() == 0 {
		return
	}
	var known []int
	for i, key := range memory.keysOf(k.earlier) {
		if _, refused := memory.filtered.Get(key); refused && k.mayOmit(i) {
			known = append(known, i)
		}
	}
	k.omit(known)
}

// omitFiltered looks for earlier messages that the filter refuses. If it finds
// some, it leaves them out of this request and later ones, and returns true.
func (k *call) omitFiltered(ctx context.Context) bool {
	if k.searched || len(k.earlier) == 0 {
		return false
	}
	k.searched = true
	found := k.findFiltered(ctx)
	keys := k.client.memory.keysOf(k.earlier)
	for _, i := range found {
		k.client.memory.filtered.Add(keys[i], struct{}{})
	}
	k.omit(found)
	return len(found) > 0
}

func (k *call) omit(indexes []int) {
	if len(indexes) == 0 {
		return
	}
	k.req.Messages = withNotes(k.req.Messages, indexes)
	for _, i := range indexes {
		k.reply.omitted = append(k.reply.omitted, cmp.Or(k.earlier[i].ID, strconv.Itoa(i)))
	}
}

// mayOmit reports whether the earlier message at index i may be left out.
// Instructions may not. Nor may a message from outside a thread when the answer
// is typed, since that has no place to say that something is missing.
func (k *call) mayOmit(i int) bool {
	m := &k.earlier[i]
	isAnswer := func(tool chat.ToolSpec) bool { return tool.Name == chat.AnswerTool }
	typed := k.req.Schema != nil || slices.ContainsFunc(k.req.Tools, isAnswer)
	return m.Role != chat.RoleSystem && (m.ID != "" || !typed)
}

// findFiltered returns the indexes of the messages without which the provider
// takes the earlier history. There are none if it does anyway, or if nothing helps.
func (k *call) findFiltered(ctx context.Context) []int {
	history := k.req.Messages[:len(k.earlier)]
	var found []int
	taken := -1 // the length of the longest beginning that is known to be taken
	for searches := 0; ; searches++ {
		noted := withNotes(history, found)
		refused, err := k.probe(ctx, noted)
		switch {
		case err != nil, refused && searches > maxSearches:
			return nil
		case !refused:
			return found
		case searches == maxSearches:
			for i := taken + 1; i < len(history); i++ {
				if k.mayOmit(i) {
					found = append(found, i)
				}
			}
			continue
		}
		taken, err = k.longestTaken(ctx, noted, taken)
		if err != nil || taken < 0 || !k.mayOmit(taken) || slices.Contains(found, taken) {
			return nil
		}
		found = append(found, taken)
	}
}

// longestTaken returns the length of the longest beginning of a refused history
// that the provider takes, which is at least taken. It is -1 if the provider
// refuses even the instructions. The search starts at the end, where a message
// that has just been refused is.
func (k *call) longestTaken(ctx context.Context, history chat.Messages, taken int) (int, error) {
	refusedAt := len(history)
	for step := 1; refusedAt-taken > 1; step *= 2 {
		length := max(refusedAt-step, taken+(refusedAt-taken)/2)
		refused, err := k.probe(ctx, history[:length])
		if err != nil {
			return 0, err
		}
		if refused {
			refusedAt = length
		} else {
			taken = length
		}
	}
	return taken, nil
}

// probe reports whether the filter refuses a history, when a turn that says
// nothing stands in for the user's latest. Its tokens count towards the reply's.
func (k *call) probe(ctx context.Context, history chat.Messages) (refused bool, _ error) {
	req := chat.Request{
		System:    k.req.System,
		Messages:  slices.Concat(history, chat.Messages{Filler(chat.RoleUser)}),
		Tools:     k.req.Tools,
		Options:   k.req.Options,
		MaxTokens: probeTokens,
	}
	p := k.client.newCall(req, k.adapter, func(chat.Chunk, error) bool { return true })
	p.searched = true
	err := p.run(ctx)
	k.reply.spent = k.reply.spent.Add(p.reply.total().Usage)
	if p.wasFiltered(err) {
		return true, nil
	}
	return false, err
}

// withNotes returns a copy of history with a note in place of the messages at
// these indexes. Calls stay, without their arguments, since their results do.
func withNotes(history chat.Messages, indexes []int) chat.Messages {
	history = slices.Clone(history)
	for _, i := range indexes {
		m := history[i]
		note := chat.Message{Role: m.Role, ToolCallID: m.ToolCallID, IsError: m.IsError, Plain: filteredNote}
		for _, call := range m.ToolCalls {
			note.ToolCalls = append(note.ToolCalls, chat.ToolCall{ID: call.ID, Name: call.Name})
		}
		history[i] = note
	}
	return history
}

// keysOf returns a key for each message, from its content and its ID. One that
// has no ID is known by all that precedes it, so that a refusal in one
// conversation does not touch the same words in another.
func (m *memory) keysOf(history chat.Messages) []uint64 {
	keys := make([]uint64, len(history))
	var h maphash.Hash
	h.SetSeed(m.seed)
	for i := range history {
		message := &history[i]
		if message.ID != "" {
			h.Reset()
		}
		maphash.WriteComparable(&h, [3]string{message.ID, string(message.Role), message.Plain})
		for _, b := range message.Blocks {
			maphash.WriteComparable(&h, [4]string{b.Text, b.URL, b.Base64, string(b.Extra)})
		}
		for _, call := range message.ToolCalls {
			maphash.WriteComparable(&h, [2]string{call.Name, call.Args})
		}
		keys[i] = h.Sum64()
	}
	return keys
}
