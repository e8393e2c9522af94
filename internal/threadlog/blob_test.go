package threadlog

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gyregraph/gyre/checkpoint"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func quoted(text string) json.RawMessage { return must(json.Marshal(text)) }

// attachment returns base64 that compresses to size bytes at best.
func attachment(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return base64.StdEncoding.EncodeToString(data)
}

// A chat writes a thread whose state is one list.
type chat struct {
	*testing.T
	saver checkpoint.Saver
	id    string
}

func newChat(t *testing.T) chat { return chat{t, checkpoint.NewMemory(), "t"} }

func (c chat) head() *Loaded { return must(Load(c.Context(), c.saver, c.id, "")) }

func (c chat) list() []string {
	var items []struct{ Text string }
	if err := json.Unmarshal(c.head().Graph.Values()["list"], &items); err != nil {
		c.Fatal(err)
	}
	var texts []string
	for _, item := range items {
		texts = append(texts, item.Text)
	}
	return texts
}

// say appends an item as a new process would: in a call's result, in its node's
// write and in an effect, or with asBase in a whole state.
func (c chat) say(run, text string, asBase bool) {
	head := c.head()
	out := head.Writer()
	items := json.RawMessage(fmt.Sprintf(`[{"run":%q,"text":%s}]`, run, quoted(text)))
	next := &Checkpoint{ID: NewID(time.Now(), head.Last+2), Next: []Task{{Node: "a"}}}
	if head.Graph == nil {
		next.ID = NewID(time.Now(), 1)
		next.Base = &Base{Values: map[string]json.RawMessage{"list": items}}
		c.store(&out, &Record{Seq: 1, Run: run, Checkpoint: next})
		return
	}
	next.Parent = head.Graph.Checkpoint.ID
	next.Effects = []Effect{{Field: "list", Op: OpSplice, At: len(c.list()), Payload: Payload{From: "0"}}}
	if asBase {
		old := head.Graph.Values()["list"]
		next.Effects = nil
		next.Base = &Base{Values: map[string]json.RawMessage{"list": slices.Concat(old[:len(old)-1], []byte(","), items[1:])}}
	}
	called := Note{Kind: Done, Path: []string{"0", "tool"}, Value: quoted(text)}
	done := Note{Kind: Done, Path: []string{"0"}, Writes: []Write{{Field: "list", Value: items}}}
	c.store(&out,
		&Record{Seq: head.Last + 1, Run: run, Notes: []Note{called}},
		&Record{Seq: head.Last + 2, Run: run, Notes: []Note{done}, Checkpoint: next})
}

func (c chat) store(out *Writer, records ...*Record) {
	var rows []checkpoint.Row
	for _, r := range records {
		data, _, err := out.Append(nil, r)
		c.check(err)
		rows = append(rows, checkpoint.Row{Seq: r.Seq, Data: data})
	}
	c.check(withClaim(c.Context(), c.saver, c.id, func(claim checkpoint.Claim) (*checkpoint.Summary, error) {
		return nil, claim.Append(c.Context(), rows)
	}))
}

func (c chat) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

// expect checks the list, and that the rows take little more than so many bytes.
func (c chat) expect(size int, texts ...string) {
	c.Helper()
	if !slices.Equal(c.list(), texts) {
		c.Errorf("thread %s has other items: %.20q", c.id, c.list())
	}
	stored := 0
	for _, row := range must(readAll(c.Context(), c.saver, c.id)) {
		stored += len(row.Data)
	}
	if stored < size || stored > size+size/20 {
		c.Errorf("thread %s takes %d bytes, want about %d", c.id, stored, size)
	}
}

func TestALargeValueIsStoredOnceThroughAllMaintenance(t *testing.T) {
	const size = 100_000
	a, b, d := attachment(1, size), attachment(2, size), attachment(3, size)
	c := newChat(t)
	c.say("1", a, false)
	c.say("2", b, false)
	for range 20 {
		c.say("3", "hi", false)
	}
	c.say("4", a, true)
	c.say("5", b, false)
	texts := slices.Concat([]string{a, b}, slices.Repeat([]string{"hi"}, 20), []string{a, b})
	c.expect(2*size, texts...)

	c.say("6", d, false)
	c.check(Rollback(t.Context(), c.saver, c.id, "6"))
	c.expect(2*size, texts...)
	c.say("7", d, false)
	texts = append(texts, d)
	c.expect(3*size, texts...)

	var export bytes.Buffer
	c.check(Export(t.Context(), c.saver, c.id, &export))
	c.check(Import(t.Context(), c.saver, "imported", &export))
	c.check(Copy(t.Context(), c.saver, c.id, "copied"))
	for _, c.id = range []string{"t", "imported", "copied"} {
		for _, keep := range []int{100, 5, 3, 2, 1} {
			c.check(Prune(t.Context(), c.saver, c.id, keep))
			c.expect(3*size, texts...)
		}
		c.say("8", a, true)
		c.expect(3*size, append(slices.Clip(texts), a)...)
	}
}

func TestAValueOfManyBlobsComesBackWhole(t *testing.T) {
	for _, size := range []int{maxBlob, maxBlob + 1, 2*maxBlob + minBlob, 5 * maxBlob} {
		value := json.RawMessage(`"` + attachment(1, size)[:size-2] + `"`)
		data := must((&Record{Seq: 1, Notes: []Note{{Value: value}}}).appendTo(nil))
		if got := must(readAlone(checkpoint.Row{Seq: 1, Data: data})); !bytes.Equal(got.Notes[0].Value, value) {
			t.Errorf("a value of %d bytes has changed", size)
		}
	}
}

func FuzzSplit(f *testing.F) {
	f.Add(`a\`, `"`, `\"\\`)
	f.Add(``, `x`, `{"`)
	f.Fuzz(func(t *testing.T, before, piece, after string) {
		long := strings.Repeat(piece+"x", minBlob/(len(piece)+1)+1)
		value := must(json.Marshal(map[string][]string{before: {before, long, after}}))
		parts := split(value)
		if !bytes.Equal(bytes.Join(parts, nil), value) {
			t.Fatal("the parts do not add up")
		}
		if !slices.ContainsFunc(parts, func(part []byte) bool { return bytes.Equal(part, split(quoted(long))[0]) }) {
			t.Error("the long string is no part of its own")
		}
	})
}

func TestABlobExpandsNoFurtherThanItSays(t *testing.T) {
	const size = 2 * minBlob
	record := &Record{Seq: 1, Notes: []Note{{Value: quoted(strings.Repeat("a", size-2))}}}
	data := must(record.appendTo(nil))
	for _, claimed := range []uint64{size / 2, size + 1, maxBlob + 1} {
		body := data[:len(data)-crc32.Size]
		hash := must(decodeRow(checkpoint.Row{Seq: 1, Data: data})).blobs[0].hash
		body = bytes.Replace(body, binary.AppendUvarint(hash[:], size), binary.AppendUvarint(hash[:], claimed), 1)
		_, err := readAlone(checkpoint.Row{Seq: 1, Data: binary.BigEndian.AppendUint32(body, checksum(body))})
		if !errors.Is(err, checkpoint.ErrDamaged) {
			t.Errorf("with a size of %d: %v", claimed, err)
		}
	}
}

func TestAMissingBlobIsDamage(t *testing.T) {
	c := newChat(t)
	c.say("1", attachment(1, minBlob), false)
	c.say("2", "hi", true)
	c.check(withClaim(t.Context(), c.saver, c.id, func(claim checkpoint.Claim) (*checkpoint.Summary, error) {
		return nil, claim.Rewrite(t.Context(), 3, 3, nil)
	}))
	_, err := Load(t.Context(), c.saver, c.id, "")
	if !errors.Is(err, checkpoint.ErrDamaged) || !strings.Contains(err.Error(), `record 1; it holds the fields ["list"]`) {
		t.Error(err)
	}
}

func TestFollowingGivesWhatLoadingDoes(t *testing.T) {
	c := newChat(t)
	follower := c.head()
	follow := func() {
		for record, err := range follower.Follow(t.Context(), c.saver, c.id, pastEnd) {
			c.check(err)
			loaded := must(LoadUpTo(t.Context(), c.saver, c.id, record.Seq))
			if diff := cmp.Diff(loaded.Graph.Values(), follower.Graph.Values()); diff != "" || loaded.Tail != follower.Tail {
				t.Fatalf("at row %d: %.200s", record.Seq, diff)
			}
		}
		if follower.Last != c.head().Last {
			t.Fatal("it stopped at row", follower.Last)
		}
	}
	for i := range 12 {
		c.say("1", attachment(byte(i%5), minBlob), i%4 == 3)
		if i%3 == 0 {
			follow()
		}
	}
	early := must(LoadUpTo(t.Context(), c.saver, c.id, 3))
	fork := &Checkpoint{ID: NewID(time.Now(), c.head().Last+1), Parent: early.Graph.Checkpoint.ID}
	c.store(new(c.head().Writer()), &Record{Seq: fork.ID.Seq(), Checkpoint: fork})
	c.say("2", "on the fork", false)
	follow()

	c.check(Prune(t.Context(), c.saver, c.id, 4))
	for _, err := range follower.Follow(t.Context(), c.saver, c.id, pastEnd) {
		if !errors.Is(err, ErrRewritten) {
			t.Error(err)
		}
		follower = must(LoadUpTo(t.Context(), c.saver, c.id, 1))
	}
	if follower.Graph != nil {
		t.Fatal("the prune went unnoticed")
	}
	follow()
}
