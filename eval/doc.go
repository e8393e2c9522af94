// Package eval measures how well a graph does on a dataset, and whether a change
// made it better.
//
// [Read] reads the cases from JSON Lines or CSV. [Run] gives each case a
// thread of its own, has every [Scorer] judge the outcome, and keeps the results
// under the evaluation's name. An evaluation that was stopped or killed goes on
// when it is run again, and pays for no finished step twice. [Compare] pairs the
// cases of two evaluations, and says how sure their difference is.
//
// Programs that call cli.Main have all of this as the eval command.
package eval
