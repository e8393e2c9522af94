package langgraph

import (
	"encoding/json"
	"time"

	"github.com/gyregraph/gyre/internal/codec"
	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/server/internal/langgraph/wire"
	"github.com/gyregraph/gyre/server/internal/rawjson"
	"github.com/gyregraph/gyre/server/internal/runs"
)

// A runView is a run as clients see it.
type runView struct {
	ID           string           `json:"run_id"`
	Thread       string           `json:"thread_id"`
	Assistant    string           `json:"assistant_id"`
	Status       ledger.RunStatus `json:"status"`
	Metadata     rawjson.Object   `json:"metadata"`
	Strategy     string           `json:"multitask_strategy"`
	CancelReason string           `json:"cancel_reason,omitzero"`
	Arguments    runArguments     `json:"kwargs"`
	Created      time.Time        `json:"created_at"`
	Updated      time.Time        `json:"updated_at"`
}

// runArguments repeats what a run was asked to do.
type runArguments struct {
	wire.RunOptions
	Command    *wire.Command `json:"command,omitzero"`
	Checkpoint string        `json:"checkpoint_id,omitzero"`
	Timer      bool          `json:"timer,omitzero"` // a deadline or a sleep started it
}

func viewRun(run *runs.Run) (runView, error) {
	request := &run.Request
	command, err := wire.CommandOf(request)
	if err != nil {
		return runView{}, err
	}
	options := wire.OptionsOf(request)
	options.StreamMode = options.Modes()
	return runView{
		ID:           run.ID,
		Thread:       run.Thread,
		Assistant:    request.Assistant,
		Status:       run.Status,
		Metadata:     runMetadata(run),
		Strategy:     string(request.WhenBusy),
		CancelReason: run.Outcome.Reason,
		Arguments:    runArguments{RunOptions: options, Command: command, Checkpoint: request.Checkpoint, Timer: request.Timer},
		Created:      run.Created,
		Updated:      run.Updated,
	}, nil
}

func runMetadata(run *runs.Run) rawjson.Object {
	return rawjson.Merge(run.Request.Config.Metadata, run.Request.Metadata, stamps(run.Graph, run.Request.Assistant))
}

// WebhookBody reports a run's end as LangGraph's server does.
func WebhookBody(run *runs.Run, state json.RawMessage) ([]byte, error) {
	view, err := viewRun(run)
	if err != nil {
		return nil, err
	}
	body := struct {
		runView
		Values json.RawMessage `json:"values,omitzero"`
		Error  string          `json:"error,omitzero"`
		Ended  time.Time       `json:"run_ended_at"`
	}{runView: view, Values: state, Ended: run.Updated}
	if run.Outcome.Failure != nil {
		body.Error = run.Outcome.Failure.Message
	}
	return codec.Marshal(body)
}
