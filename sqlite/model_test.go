package sqlite

import (
	"errors"
	"fmt"
	"math"
	"testing"

	"pgregory.net/rapid"

	"github.com/gyregraph/gyre/checkpoint"
	"github.com/gyregraph/gyre/internal/uid"
)

// Any run of writes, valid or not, leaves the file and the memory saver alike.
func TestAgreesWithMemory(t *testing.T) {
	db, ctx := mustOpen(t, newPath(t), SyncNormal()), t.Context()
	rapid.Check(t, func(t *rapid.T) {
		thread := uid.New()
		savers := []checkpoint.Saver{db, checkpoint.NewMemory()}
		claims := make([]checkpoint.Claim, len(savers))
		number := rapid.Int64Range(0, 6)
		for step := range 8 {
			op, first, last := rapid.IntRange(0, 3).Draw(t, "op"), number.Draw(t, "first"), number.Draw(t, "last")
			rows := []checkpoint.Row{{Seq: first, Data: []byte{byte(step)}}, {Seq: first + 1, Data: []byte{byte(step)}}}
			var outcomes []string
			for i, saver := range savers {
				var err error
				switch claim := claims[i]; {
				case claim == nil:
					if claims[i], err = saver.Claim(ctx, thread); err != nil {
						t.Fatal(err)
					}
				case op == 0:
					claims[i], err = nil, claim.Release(ctx, &checkpoint.Summary{Status: checkpoint.Idle})
				case op == 1:
					err = claim.Rewrite(ctx, first, last, rows[:last%3])
				default:
					err = claim.Append(ctx, rows[:op-1])
				}
				page, readErr := saver.Read(ctx, thread, math.MaxInt64, 100)
				outcomes = append(outcomes, fmt.Sprint(errors.Join(err, readErr), page.Rows))
			}
			if outcomes[0] != outcomes[1] {
				t.Fatalf("the file has %s, and memory %s", outcomes[0], outcomes[1])
			}
		}
	})
}
