// Package agent builds agents: graphs in which a model calls tools until it has
// an answer. [New] makes a whole one, and [Swarm] and [Supervisor] make teams.
// [Generate] and [ToolNode] are the parts for a graph of your own.
//
// An agent has two nodes that take turns. The model's node sends the
// conversation in [State] and appends the reply. The tools' node runs the calls
// in that reply, each as a task of its own, and appends their results. One reply
// with its results is a round. [Middleware] wraps what the two nodes do.
package agent
