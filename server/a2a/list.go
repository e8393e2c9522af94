package a2a

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/gyregraph/gyre/server"
	"github.com/gyregraph/gyre/server/internal/bridge"
)

const (
	defaultPage, largestPage = 50, 100 // as the protocol says
	// listReach is how many of the newest runs a list looks at. Tasks have no index of their own.
	listReach = 5000
)

// A cursor is a task's place in a list, which has the most recently changed first.
type cursor struct {
	micros int64
	id     string
}

func (t *task) cursor() cursor { return cursor{t.last.Updated.UnixMicro(), t.first.ID} }

func (c cursor) compare(other cursor) int {
	return cmp.Or(cmp.Compare(other.micros, c.micros), cmp.Compare(other.id, c.id))
}

func (h *handler) list(ctx context.Context, request *sdk.ListTasksRequest) (*sdk.ListTasksResponse, error) {
	if err := h.checkVersion(); err != nil {
		return nil, err
	}
	size := cmp.Or(request.PageSize, defaultPage)
	if size < 0 || size > largestPage {
		return nil, bridge.Invalid("pageSize: must be from 1 to %d", largestPage)
	}
	tasks, err := h.tasks(ctx, request.ContextID)
	if err != nil {
		return nil, err
	}
	tasks = slices.DeleteFunc(tasks, func(t *task) bool {
		since := request.StatusTimestampAfter
		return request.Status != "" && t.state() != request.Status || since != nil && t.last.Updated.Before(*since)
	})
	slices.SortFunc(tasks, func(a, b *task) int { return a.cursor().compare(b.cursor()) })
	page := &sdk.ListTasksResponse{Tasks: []*sdk.Task{}, TotalSize: len(tasks), PageSize: size}

	if request.PageToken != "" {
		digits, id, _ := strings.Cut(request.PageToken, " ")
		micros, err := strconv.ParseInt(digits, 10, 64)
		if err != nil {
			return nil, bridge.Invalid("pageToken: is not one that a list gave")
		}
		tasks = slices.DeleteFunc(tasks, func(t *task) bool { return t.cursor().compare(cursor{micros, id}) <= 0 })
	}
	if len(tasks) > size {
		tasks = tasks[:size]
		last := tasks[size-1].cursor()
		page.NextPageToken = strconv.FormatInt(last.micros, 10) + " " + last.id
	}
	for _, t := range tasks {
		shown, err := t.show(ctx, request.HistoryLength, request.IncludeArtifacts)
		if err != nil {
			return nil, err
		}
		page.Tasks = append(page.Tasks, shown)
	}
	return page, nil
}

// tasks returns those of one context, or with none of all the caller's.
func (h *handler) tasks(ctx context.Context, contextID string) ([]*task, error) {
	runs := h.client.Runs(ctx)
	if contextID != "" {
		runs = h.client.Conversation(h.graph.Name, contextID).Runs(ctx)
	}
	var tasks []*task
	later := map[string][]*server.Run{} // by thread
	seen := 0
	for run, err := range runs {
		if err != nil {
			return nil, err
		}
		if h.beginsTask(run) {
			t := h.newTask(run)
			if run.Status == server.Paused {
				t.advance(later[run.Thread])
			}
			tasks = append(tasks, t)
		}
		later[run.Thread] = append(later[run.Thread], run)
		seen++
		if seen == listReach {
			break
		}
	}
	return tasks, nil
}
