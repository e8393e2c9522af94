// Package trials tests Gyre under abuse, through its public API. See README.md.
package trials
