package wire

import (
	"bytes"
	"encoding/base64"
	"image"
	_ "image/gif" // for image.Decode
	"image/jpeg"
	_ "image/png" // for image.Decode
	"io"
	"strings"

	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp" // for image.Decode

	"github.com/gyregraph/gyre/chat"
)

const (
	// maxPixels bounds the memory that a small file may ask for.
	maxPixels = 80_000_000

	// shrunkSide is about as much as models look at.
	shrunkSide = 1568
)

func decoded(b chat.Block) io.Reader {
	return base64.NewDecoder(base64.StdEncoding, strings.NewReader(b.Base64))
}

// tooLarge reports whether an image is past a profile's limits.
func tooLarge(b chat.Block, p *Profile) bool {
	if b.Type != chat.BlockImage || b.Base64 == "" {
		return false
	}
	if p.MaxImageBytes > 0 && len(b.Base64) > p.MaxImageBytes {
		return true
	}
	if p.MaxImageSide == 0 {
		return false
	}
	size, _, err := image.DecodeConfig(decoded(b))
	return err == nil && max(size.Width, size.Height) > p.MaxImageSide
}

// shrink returns an image as a JPEG in base64 within a profile's limits, or
// nothing if it can't be read or made to fit.
func shrink(b chat.Block, p *Profile) string {
	size, _, err := image.DecodeConfig(decoded(b))
	if err != nil || size.Width*size.Height > maxPixels {
		return ""
	}
	original, _, err := image.Decode(decoded(b))
	if err != nil {
		return ""
	}
	longest := max(size.Width, size.Height)
	side := min(longest, shrunkSide)
	if p.MaxImageSide > 0 {
		side = min(side, p.MaxImageSide)
	}
	for ; side > 0; side /= 2 {
		small := image.NewRGBA(image.Rect(0, 0, max(size.Width*side/longest, 1), max(size.Height*side/longest, 1)))
		draw.Draw(small, small.Rect, image.White, image.Point{}, draw.Src) // JPEG has no transparency
		draw.BiLinear.Scale(small, small.Rect, original, original.Bounds(), draw.Over, nil)
		var out bytes.Buffer
		if jpeg.Encode(&out, small, &jpeg.Options{Quality: 85}) != nil {
			return ""
		}
		encoded := base64.StdEncoding.EncodeToString(out.Bytes())
		if p.MaxImageBytes == 0 || len(encoded) <= p.MaxImageBytes {
			return encoded
		}
	}
	return ""
}
