package a2a

import (
	"context"
	"fmt"
	"iter"
	"strings"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/gyregraph/gyre/server"
)

// A handler answers one caller's request to one graph.
type handler struct {
	client  *server.Client
	graph   *server.Graph
	version string // of the protocol, if the client names one
}

func (h *handler) recovered(value any) error {
	return h.explain(context.Background(), fmt.Errorf("panic: %v", value))
}

func (h *handler) checkVersion() error {
	if h.version == "" || h.version == string(sdk.Version) || strings.HasPrefix(h.version, string(sdk.Version)+".") {
		return nil
	}
	return sdk.NewError(sdk.ErrVersionNotSupported, fmt.Sprintf("this agent speaks A2A %s, not %.20q", sdk.Version, h.version))
}

func (h *handler) SendMessage(ctx context.Context, request *sdk.SendMessageRequest) (sdk.SendMessageResult, error) {
	config := sdk.SendMessageConfig{}
	if request.Config != nil {
		config = *request.Config
	}
	t, err := h.send(ctx, request, false)
	if err == nil && !config.ReturnImmediately {
		err = t.await(ctx, func(run *server.Run) error { return run.Wait(ctx) })
	}
	if err != nil {
		return nil, h.explain(ctx, err)
	}
	shown, err := t.show(ctx, config.HistoryLength, true)
	return shown, h.explain(ctx, err)
}

func (h *handler) SendStreamingMessage(ctx context.Context, request *sdk.SendMessageRequest) iter.Seq2[sdk.Event, error] {
	return h.stream(ctx, func() (*task, error) { return h.send(ctx, request, true) })
}

func (h *handler) SubscribeToTask(ctx context.Context, request *sdk.SubscribeToTaskRequest) iter.Seq2[sdk.Event, error] {
	return h.stream(ctx, func() (*task, error) {
		t, err := h.find(ctx, request.ID)
		if err == nil && t.state().Terminal() {
			return nil, sdk.NewError(sdk.ErrUnsupportedOperation, "the task has ended: read it with GetTask")
		}
		return t, err
	})
}

func (h *handler) GetTask(ctx context.Context, request *sdk.GetTaskRequest) (*sdk.Task, error) {
	t, err := h.find(ctx, request.ID)
	if err != nil {
		return nil, h.explain(ctx, err)
	}
	shown, err := t.show(ctx, request.HistoryLength, true)
	return shown, h.explain(ctx, err)
}

func (h *handler) CancelTask(ctx context.Context, request *sdk.CancelTaskRequest) (*sdk.Task, error) {
	t, err := h.find(ctx, request.ID)
	if err == nil {
		err = t.cancel(ctx)
	}
	if err != nil {
		return nil, h.explain(ctx, err)
	}
	shown, err := t.show(ctx, nil, true)
	return shown, h.explain(ctx, err)
}

func (h *handler) ListTasks(ctx context.Context, request *sdk.ListTasksRequest) (*sdk.ListTasksResponse, error) {
	page, err := h.list(ctx, request)
	return page, h.explain(ctx, err)
}

func (*handler) GetTaskPushConfig(context.Context, *sdk.GetTaskPushConfigRequest) (*sdk.PushConfig, error) {
	return nil, sdk.ErrPushNotificationNotSupported
}

func (*handler) ListTaskPushConfigs(context.Context, *sdk.ListTaskPushConfigRequest) (*sdk.ListTaskPushConfigResponse, error) {
	return nil, sdk.ErrPushNotificationNotSupported
}

func (*handler) CreateTaskPushConfig(context.Context, *sdk.PushConfig) (*sdk.PushConfig, error) {
	return nil, sdk.ErrPushNotificationNotSupported
}

func (*handler) DeleteTaskPushConfig(context.Context, *sdk.DeleteTaskPushConfigRequest) error {
	return sdk.ErrPushNotificationNotSupported
}

func (*handler) GetExtendedAgentCard(context.Context, *sdk.GetExtendedAgentCardRequest) (*sdk.AgentCard, error) {
	return nil, sdk.ErrUnsupportedOperation
}
