package runs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gyregraph/gyre/internal/ledger"
	"github.com/gyregraph/gyre/internal/uid"
	"github.com/gyregraph/gyre/server/internal/executor"
	"github.com/gyregraph/gyre/server/internal/fault"
	"github.com/gyregraph/gyre/server/internal/rawjson"
)

// cronsAtOnce is how many of a user's crons one sweep fires, so that it soon gets to all else.
const cronsAtOnce = 20

// Crons implements [executor.Host]. A damaged cron hides no other.
func (s *Service) Crons(ctx context.Context, by time.Time) ([]executor.Cron, error) {
	stored, err := s.ledger.DueCrons(ctx, by, cronsAtOnce)
	if err != nil {
		return nil, err
	}
	var due []executor.Cron
	var errs []error
	for i := range stored {
		cron, err := decodeCron(&stored[i])
		due = append(due, cron.timing())
		errs = append(errs, err)
	}
	return due, errors.Join(errs...)
}

// Fire implements [executor.Host].
func (s *Service) Fire(ctx context.Context, id string, now time.Time) (executor.Cron, error) {
	for {
		stored, err := s.ledger.Cron(ctx, id)
		if errors.Is(err, ledger.ErrNotFound) {
			return executor.Cron{ID: id}, nil
		}
		if err != nil {
			return executor.Cron{}, err
		}
		cron, err := decodeCron(&stored)
		if err != nil || cron.Next.IsZero() || cron.Next.After(now) {
			return cron.timing(), err
		}
		if err := s.tick(ctx, cron); err != nil {
			return executor.Cron{}, err
		}
		cron.Next, err = cron.Plan.next(now)
		if err != nil {
			return executor.Cron{}, err
		}
		stored.Next = cron.Next
		stored.Revision++
		if err := s.ledger.PutCron(ctx, stored); !errors.Is(err, ledger.ErrConflict) {
			return cron.timing(), err
		}
	}
}

// tick accepts the run that is due. Its id follows from the tick, so processes
// that race, or one that crashed before it noted the tick, make one run. An
// error means that the tick is still to be done.
func (s *Service) tick(ctx context.Context, cron *Cron) error {
	name := fmt.Sprint(cron.ID, "@", cron.Next.Unix())
	order := &Order{ID: uid.Named("run:" + name), Thread: cron.Thread, Request: cron.Plan.Request}
	order.Request.Scheduled = true
	order.Request.Metadata = rawjson.Merge(cron.Plan.Metadata, rawjson.Object{"cron_id": rawjson.Quote(cron.ID)})
	if cron.Thread == "" {
		order.Thread = uid.Named("thread:" + name)
		order.Create = true
		order.Temporary = cron.Plan.AfterRun != KeepThread
	}
	author, err := s.callerFor(ctx, cron.Owner)
	if err != nil {
		return fmt.Errorf("finding the role of the cron's owner: %w", err)
	}
	owner := s.As(author)
	err = owner.check(ctx, order)
	if err == nil {
		_, err = owner.accept(ctx, order)
	}
	mayPass := fault.KindOf(err) == fault.KindOverloaded || fault.KindOf(err) == fault.KindUnavailable
	switch {
	case errors.Is(err, ErrTaken):
		return nil
	case fault.Is(err) && !mayPass:
		s.log.Warn("a cron's run was refused", "cron", cron.ID, "error", err)
		return nil
	}
	return err
}

// callerFor returns an owner with the role that they have now.
func (s *Service) callerFor(ctx context.Context, owner string) (Caller, error) {
	if owner == "" || s.roles == nil {
		return Caller{Identity: owner}, nil
	}
	role, err := s.roles(ctx, owner)
	return Caller{Identity: owner, Role: role}, err
}
