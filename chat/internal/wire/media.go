package wire

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/gyregraph/gyre/chat"
)

// IsMedia reports whether b is an image or a file.
func IsMedia(b chat.Block) bool { return b.Type == chat.BlockImage || b.Type == chat.BlockFile }

// IsPicture reports whether b is an image in a format that all providers take.
func IsPicture(b chat.Block) bool {
	switch b.MIMEType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return b.Type == chat.BlockImage && (b.Base64 != "" || b.URL != "")
	}
	return b.Type == chat.BlockImage && b.URL != ""
}

// IsPDF reports whether b is a PDF, as a file at a URL is taken to be.
func IsPDF(b chat.Block) bool {
	return b.MIMEType == "application/pdf" && cmp.Or(b.Base64, b.URL) != "" || b.MIMEType == "" && b.Type == chat.BlockFile && b.URL != ""
}

// URL returns where an image or file is, or all of it as a data URL.
func URL(b chat.Block) string {
	if b.Base64 == "" {
		return b.URL
	}
	return "data:" + b.MIMEType + ";base64," + b.Base64
}

// resolve reads the other ways in which LangChain's clients write images and
// files, and turns a file of text into text.
func resolve(b chat.Block) chat.Block {
	if !IsMedia(b) && b.Type != "image_url" && b.Type != "audio" && b.Type != "video" {
		return b
	}
	extra := Unpack[Object](string(b.Extra))
	file := object(extra["file"])
	b.URL = cmp.Or(b.URL, text(extra["image_url"]), text(object(extra["image_url"])["url"]), text(file["file_data"]))
	b.Base64 = cmp.Or(b.Base64, text(extra["data"]))
	b.MIMEType = cmp.Or(b.MIMEType, text(extra["mimeType"]))
	b.Filename = cmp.Or(b.Filename, text(file["filename"]), text(object(extra["metadata"])["filename"]))
	if rest, ok := strings.CutPrefix(b.URL, "data:"); ok {
		if kind, data, ok := strings.Cut(rest, ";base64,"); ok {
			b.URL, b.MIMEType, b.Base64 = "", kind, data
		}
	}
	b.MIMEType, _, _ = strings.Cut(strings.ToLower(b.MIMEType), ";")
	if b.Type == chat.BlockImage || b.Type == "image_url" || strings.HasPrefix(b.MIMEType, "image/") {
		b.Type = chat.BlockImage
		return b
	}
	b.Type = chat.BlockFile
	if b.Base64 != "" && (strings.HasPrefix(b.MIMEType, "text/") || b.MIMEType == "application/json") {
		if data, err := base64.StdEncoding.DecodeString(b.Base64); err == nil && utf8.Valid(data) {
			return chat.Text(fmt.Sprintf("[%s]\n%s\n", describe(b), data))
		}
	}
	return b
}

func describe(b chat.Block) string {
	return strings.Join(strings.Fields(fmt.Sprint(b.MIMEType, " ", b.Type, " ", b.Filename)), " ")
}
