package sqldb

import (
	"context"
	"fmt"
	"time"

	"github.com/gyregraph/gyre/checkpoint"
)

func (cs *claims) keepAlive(ctx context.Context) {
	ticker := time.NewTicker(cs.lifetime / 4)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			cs.renew(ctx)
		case <-ctx.Done():
			return
		}
	}
}

// renew extends all claims, and tells those that it couldn't.
func (cs *claims) renew(ctx context.Context) {
	active := cs.activeClaims()
	if len(active) == 0 {
		return
	}
	// Giving up on a silent connection leaves time to try another.
	ctx, cancel := context.WithTimeout(ctx, cs.lifetime/2)
	defer cancel()

	// One statement does nearly all. It passes over the threads that are locked,
	// so that a process which stalls while sending to one can't end the claims on the rest.
	started := time.Now()
	extended, err := cs.extend(ctx, active, ` SKIP LOCKED`)
	var skipped []*claim
	for _, c := range active {
		if err == nil && !extended[c.token] {
			skipped = append(skipped, c)
		} else {
			cs.noteRenewal(c, started, err)
		}
	}
	for _, c := range skipped {
		extended, err := cs.extend(ctx, []*claim{c}, ``)
		if err == nil && !extended[c.token] {
			err = checkpoint.ErrClaimLost
		}
		cs.noteRenewal(c, started, err)
	}
}

// extend returns the tokens of the claims that it extended.
func (cs *claims) extend(ctx context.Context, list []*claim, ifLocked string) (map[int64]bool, error) {
	db := cs.db
	var bases, tokens []int64
	for _, c := range list {
		bases = append(bases, c.base)
		tokens = append(tokens, c.token)
	}
	alive := `SELECT base FROM gyre_threads WHERE base IN ` + db.integersIn("$1") + ` AND holder IN ` + db.integersIn("$2") +
		` AND expires > ` + db.now() + db.pick(``, ` FOR NO KEY UPDATE OF gyre_threads`+ifLocked)
	statement := `UPDATE gyre_threads SET expires = ` + cs.sql.expiry + ` WHERE base IN (` + alive + `) RETURNING holder`

	var holders []int64
	err := db.writeAs(ctx, bare|lazy|urgent, func(t *tx) (err error) {
		holders, err = selectAll(ctx, t, scalar[int64], statement, integers(bases), integers(tokens))
		return err
	})
	if err != nil {
		return nil, err
	}
	extended := make(map[int64]bool, len(holders))
	for _, token := range holders {
		extended[token] = true
	}
	return extended, nil
}

// noteRenewal records the outcome of a renewal that began at a moment.
func (cs *claims) noteRenewal(c *claim, started time.Time, err error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch {
	case !c.active: // released meanwhile
	case err == nil:
		c.renewed = started
	case err == checkpoint.ErrClaimLost: //nolint:errorlint // renew passes it bare
		cs.lose(c, err)
	case time.Since(c.renewed) > cs.lifetime:
		cs.lose(c, fmt.Errorf("%w: renewing it: %v", checkpoint.ErrClaimLost, err)) //nolint:errorlint // no longer a timeout or transient
	}
}
