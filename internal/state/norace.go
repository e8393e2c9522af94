//go:build !race

package state

const deepViews = false
