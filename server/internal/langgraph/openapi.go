package langgraph

import (
	"cmp"
	"reflect"
	"regexp"
	"strings"

	"github.com/gyregraph/gyre/internal/codec"
)

type object = map[string]any

var pathParameter = regexp.MustCompile(`\{(\w+)}`)

// openAPI describes the routes from their own types, so it can't fall behind them.
func (c *call) openAPI(*none) (object, error) {
	var failed error
	content := func(t reflect.Type) object {
		if t == nil {
			return object{"text/event-stream": object{"schema": object{"type": "string"}}}
		}
		schema, err := codec.Schema(t)
		failed = cmp.Or(failed, err)
		return object{"application/json": object{"schema": schema}}
	}

	paths := map[string]object{}
	for _, r := range c.routes() {
		method, path, _ := strings.Cut(r.pattern, " ")
		responses := object{"default": object{"$ref": "#/components/responses/Problem"}}
		operation := object{"summary": r.summary, "parameters": r.parameters(), "responses": responses}
		if r.in != reflect.TypeFor[none]() {
			operation["requestBody"] = object{"content": content(r.in)}
		}
		switch out := reflect.Zero(r.out).Interface().(type) {
		case none:
			responses["204"] = object{"description": "Done"}
		case download:
			responses["200"] = object{"description": "Success", "content": object{"application/octet-stream": object{}}}
		case selfWriting:
			responses["200"] = object{"description": "Success", "content": content(out.shape())}
		default:
			responses["200"] = object{"description": "Success", "content": content(r.out)}
		}
		if r.public {
			operation["security"] = []object{}
		}
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = operation
	}
	document := object{
		"openapi":  "3.1.0",
		"info":     object{"title": "Gyre", "version": "1"},
		"paths":    paths,
		"security": []object{{"key": []string{}}, {"bearer": []string{}}},
		"components": object{
			"responses": object{"Problem": object{"description": "What went wrong", "content": content(reflect.TypeFor[problem]())}},
			"securitySchemes": object{
				"key":    object{"type": "apiKey", "in": "header", "name": "x-api-key"},
				"bearer": object{"type": "http", "scheme": "bearer"},
			},
		},
	}
	return document, failed
}

func (r *route) parameters() []object {
	parameters := []object{}
	for _, match := range pathParameter.FindAllStringSubmatch(r.pattern, -1) {
		parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": object{"type": "string"}})
	}
	for _, name := range r.query {
		parameters = append(parameters, object{"name": name, "in": "query", "schema": object{"type": "string"}})
	}
	return parameters
}
