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
	"sync"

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

// shrinking keeps many requests from each holding a decoded image at once.
var shrinking sync.Mutex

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
	shrinking.Lock()
	defer shrinking.Unlock()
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
		width := max(size.Width*side/longest, 1)
		height := max(size.Height*side/longest, 1)
		// The second step averages what the first samples. A finer filter would
		// take memory for each row of the original.
		small := scale(scale(original, min(2*width, size.Width), min(2*height, size.Height)), width, height)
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

// scale returns an image at another size on white, since JPEG has no transparency.
func scale(original image.Image, width, height int) image.Image {
	scaled := image.NewRGBA(image.Rect(0, 0, width, height))
	draw.Draw(scaled, scaled.Rect, image.White, image.Point{}, draw.Src)
	draw.ApproxBiLinear.Scale(scaled, scaled.Rect, original, original.Bounds(), draw.Over, nil)
	return scaled
}
