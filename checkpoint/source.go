package checkpoint

// A Source says what made a checkpoint.
type Source string

// The sources of checkpoints.
const (
	SourceInput  Source = "input"  // new input arrived
	SourceLoop   Source = "loop"   // a step finished
	SourceUpdate Source = "update" // the state was edited
	SourceFork   Source = "fork"   // an earlier checkpoint is replayed
)
