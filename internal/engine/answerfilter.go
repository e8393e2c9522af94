package engine

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// FilterAnswer passes each text in an answer through the filters of the nodes on
// the way to the task that asked, which is named as in "sub/review".
func (p *Program) FilterAnswer(task string, answer json.RawMessage) (_ json.RawMessage, err error) {
	defer p.Catch(&err)
	for _, n := range p.nodes {
		rest, leadsThere := strings.CutPrefix(task+"/", n.Name+"/")
		if !leadsThere {
			continue
		}
		for _, filter := range n.AnswerFilters {
			answer, err = mapStrings(answer, filter)
			if err != nil {
				return nil, err
			}
		}
		if n.Subgraph != nil {
			answer, err = n.Subgraph.FilterAnswer(strings.TrimSuffix(rest, "/"), answer)
			if err != nil {
				return nil, err
			}
		}
	}
	return answer, nil
}

// mapStrings returns JSON in which each string but the members' names has been through change.
func mapStrings(data []byte, change func(string) string) ([]byte, error) {
	var changed bytes.Buffer
	in := jsontext.NewDecoder(bytes.NewBuffer(data))
	out := jsontext.NewEncoder(&changed)
	for {
		token, err := in.ReadToken()
		if errors.Is(err, io.EOF) {
			return bytes.TrimSpace(changed.Bytes()), nil
		}
		if err != nil {
			return nil, err
		}
		within, count := in.StackIndex(in.StackDepth())
		isName := within == '{' && count%2 == 1
		if token.Kind() == '"' && !isName {
			token = jsontext.String(change(token.String()))
		}
		if err := out.WriteToken(token); err != nil {
			return nil, err
		}
	}
}
