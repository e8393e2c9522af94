// Package project holds the tests of the repository as a whole: its layers, its
// docs, its exported API and its stored format.
package project
