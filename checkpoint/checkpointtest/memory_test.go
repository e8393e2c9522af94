package checkpointtest_test

import (
	"testing"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/checkpoint/checkpointtest"
)

func TestMemory(t *testing.T) { checkpointtest.Run(t, checkpoint.NewMemory()) }
