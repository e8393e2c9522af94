package models_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"image/png"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/gyregraph/gyre/chat"
	"github.com/gyregraph/gyre/chat/anthropic"
	"github.com/gyregraph/gyre/chat/bedrock"
)

func blankPNG(width, height int) chat.Block {
	var out bytes.Buffer
	_ = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, image.NewGray(image.Rect(0, 0, width, height)))
	return chat.Image("image/png", out.Bytes())
}

// allocated returns how many MiB are allocated while do runs.
func allocated(do func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return int((after.TotalAlloc - before.TotalAlloc) >> 20)
}

func TestASmallFileCannotAskForMuchMemory(t *testing.T) {
	for _, c := range []struct {
		width, height int
		sent          bool
	}{{1, 3_000_000, true}, {3_000_000, 1, true}, {4000, 3000, true}, {9000, 9000, false}} {
		history := returning(blankPNG(c.width, c.height))
		s := picky("anthropic", 0, nil)
		used := allocated(func() { generate(t, s.model("anthropic"), chat.Request{Messages: history}) })
		if sent := strings.Contains(s.last().Raw, "image/jpeg"); sent != c.sent || used > 80 {
			t.Errorf("%d by %d took %d MiB; sent: %v", c.width, c.height, used, sent)
		}
	}
}

// zeros never end.
type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func TestAHugeFrameFromBedrockIsCutOff(t *testing.T) {
	prelude := binary.BigEndian.AppendUint64(nil, 1<<62) // a frame of 1 GiB, with no headers
	prelude = binary.BigEndian.AppendUint32(prelude, crc32.ChecksumIEEE(prelude))
	s := &script{respond: func(*http.Request, int) (*http.Response, error) {
		res := response(http.StatusOK, "", "Content-Type", "application/vnd.amazon.eventstream")
		res.Body = io.NopCloser(io.MultiReader(bytes.NewReader(prelude), zeros{}))
		return res, nil
	}}
	cloud := must(bedrock.New(aws.Config{Region: "eu-west-1", BaseEndpoint: new("http://localhost"), Credentials: &rotating{}}))
	model := must(anthropic.New(cloud.Claude(anthropic.Config{Model: "m", HTTPClient: s.client()})))
	var err error
	used := allocated(func() { _, err = chat.Generate(t.Context(), model, hello) })
	if !errors.Is(err, chat.ErrCutOff) || used > 300 {
		t.Errorf("got %v, with %d MiB", err, used)
	}
}
