package sqldb

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

// A reserve keeps deleting possible on a full disk. SQLite needs space to delete,
// since every change first goes to its log. So while a disk is nearly full, a file
// beside the database holds some space back. Once the disk is full that file is given
// up, and writes that add data are refused until there is room for it again.
type reserve struct {
	path string

	mu      sync.Mutex
	checked time.Time
	tight   bool  // whether the disk was nearly full then
	spent   int64 // the size of the file that was given up, or 0 while there is room
}

const (
	nearlyFull = 512 << 20 // with more free space than this there is no reserve
	maxReserve = 16 << 20
	minFree    = 256 << 10 // with less than this the disk counts as full
)

var errDiskFull = errors.New("database or disk is full: delete threads, or free some space")

// room returns an error while the disk is full. It looks at a roomy disk only once a second.
func (r *reserve) room() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.spent > 0 || r.tight || time.Since(r.checked) > time.Second {
		r.adjust()
	}
	if r.spent > 0 {
		return errDiskFull
	}
	return nil
}

// recheck is room that looks at the disk now.
func (r *reserve) recheck() error {
	r.mu.Lock()
	r.checked = time.Time{}
	r.mu.Unlock()
	return r.room()
}

// adjust makes, gives up or removes the file, to suit the free space.
func (r *reserve) adjust() {
	r.checked = time.Now()
	free, known := freeSpace(r.path)
	r.tight = known && free <= nearlyFull
	_, err := os.Stat(r.path)
	exists := err == nil
	switch {
	case !known || free > 2*nearlyFull:
		if exists {
			_ = os.Remove(r.path) // it does no harm where it is
		}
		r.spent = 0
	case free < minFree:
		r.giveUpLocked()
	case exists || free > nearlyFull: // another process may have made it
		r.spent = 0
	case free >= r.spent+minFree:
		if r.fill(max(r.spent, min(free/4, maxReserve))) == nil {
			r.spent = 0
		}
	}
}

// fill makes the file. Its bytes are random, so that no file system can compress them away.
func (r *reserve) fill(size int64) error {
	file, err := os.OpenFile(r.path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, size)
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(r.path))
	}
	return nil
}

// giveUp frees the space that was held back.
func (r *reserve) giveUp() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.giveUpLocked()
}

func (r *reserve) giveUpLocked() {
	r.spent = max(r.spent, minFree)
	if info, err := os.Stat(r.path); err == nil && os.Remove(r.path) == nil {
		r.spent = max(info.Size(), minFree)
	}
}
