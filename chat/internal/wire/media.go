package wire

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/gyregraph/gyre/chat"
)

// IsMedia reports whether b is an image or a file.
func IsMedia(b chat.Block) bool { return b.Type == chat.BlockImage || b.Type == chat.BlockFile }

// URL returns where an image or file is, or all of it as a data URL.
func URL(b chat.Block) string {
	if b.Base64 == "" {
		return b.URL
	}
	return "data:" + b.MIMEType + ";base64," + b.Base64
}

func describe(b chat.Block) string {
	return strings.Join(strings.Fields(fmt.Sprint(b.MIMEType, " ", b.Type, " ", b.Filename)), " ")
}

// notTaken says why an attachment can't be sent.
func notTaken(b chat.Block) error {
	if b.Base64 != "" && mayBeText.MatchString(b.MIMEType) {
		return fmt.Errorf("the message's %s is not text: it has NUL bytes, as binary data and UTF-16 "+
			"without a byte order mark do, or is not in base64", describe(b))
	}
	return fmt.Errorf("this model does not take the message's %s", describe(b))
}

// survey notes what fitting a message needs to know of those after it.
func (v *Conversation) survey(history chat.Messages) {
	images := 0
	for i := range history {
		if history[i].Role == chat.RoleAssistant {
			v.latestReply = i
		}
		for j := range history[i].Blocks {
			if kind := history[i].Blocks[j].Type; kind == chat.BlockImage || kind == "image_url" {
				images++
			}
		}
	}
	if v.terms.MaxImages > 0 {
		v.excess = images - v.terms.MaxImages
	}
}

// fitMedia returns an attachment of the message at this index as it can be
// sent, or false. That of the user's latest message is never conceded: they
// would get an answer that ignores it.
func (v *Conversation) fitMedia(b chat.Block, index int, latest bool) (chat.Block, bool) {
	memory := v.client.memory
	if b.Type == chat.BlockImage && v.excess > 0 {
		v.excess--
		return b, false
	}
	if !v.client.takes(b) || !latest && memory.wasRefused(b) {
		return b, false
	}
	if !latest && v.terms.leavesOut != nil && v.terms.leavesOut(b, index > v.latestReply) {
		v.leftOut = append(v.leftOut, memory.fingerprint(b))
		return b, false
	}
	return memory.fitImage(b, v.Profile)
}

// takes reports whether the profile has a place for this kind of attachment.
func (c *Client) takes(b chat.Block) bool {
	p := &c.profile
	family, _, _ := strings.Cut(b.MIMEType, "/")
	listed := slices.Contains(p.Media, b.MIMEType) || slices.Contains(p.Media, family+"/*")
	switch {
	case !IsMedia(b), len(p.Media) == 0:
		return false
	case b.Base64 != "":
		return listed
	case b.URL == "":
		return false
	case b.Type == chat.BlockImage:
		return p.ImageURLs && (listed || b.MIMEType == "")
	}
	return p.FileURLs && (listed || b.MIMEType == "")
}

// resolve reads the other ways in which LangChain's clients write images and
// files, gives an image its true type, and turns a file of text into text.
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
			b.URL = ""
			b.MIMEType = kind
			b.Base64 = data
		}
	}
	kind, parameters, _ := mime.ParseMediaType(b.MIMEType) // one that can't be read is unknown
	b.MIMEType = cmp.Or(sniff(b.Base64), kind)

	isImage := b.Type == chat.BlockImage || b.Type == "image_url" || strings.HasPrefix(b.MIMEType, "image/")
	b.Type = chat.BlockFile
	if content, ok := readText(b, parameters["charset"]); ok && (!isImage || content != "") {
		return chat.Text(fmt.Sprintf("[%s]\n%s\n", describe(b), content))
	}
	if isImage && b.MIMEType != pdf {
		b.Type = chat.BlockImage
	}
	return b
}

// sniff returns the type of an image or a PDF. Providers refuse one whose label
// is wrong, as one taken from a file's name often is.
func sniff(encoded string) string {
	start, _ := base64.StdEncoding.DecodeString(encoded[:min(len(encoded), 32)]) // what could be read will do
	switch kind := http.DetectContentType(start); kind {
	case "image/png", "image/jpeg", "image/gif", "image/webp", pdf:
		return kind
	}
	return ""
}

// mayBeText matches the types that files of text are given. Browsers on Windows
// give Excel's to a CSV, and none to what they don't know.
var mayBeText = regexp.MustCompile(`^$|^text/|[/+-](json|jsonl|ndjson|xml|yaml|toml|csv|sql|sh|javascript|octet-stream)$|/vnd\.ms-excel$`)

// readText returns the content of a file of text. Its encoding is the one that
// its byte order mark or its type names, else UTF-8 if it can be, else Windows-1252.
func readText(b chat.Block, charset string) (string, bool) {
	// A block that has only members of its own refers to a file somewhere else.
	elsewhere := b.Base64 == "" && (b.URL != "" || b.Extra != nil)
	if elsewhere || !mayBeText.MatchString(b.MIMEType) {
		return "", false
	}
	data, err := base64.StdEncoding.DecodeString(b.Base64)
	if err != nil {
		return "", false
	}
	var assumed encoding.Encoding = charmap.Windows1252
	if named, err := htmlindex.Get(charset); err == nil && named != unicode.UTF8 {
		assumed = named
	} else if utf8.Valid(data) {
		assumed = encoding.Nop
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(assumed.NewDecoder()), data)
	return string(data), err == nil && !slices.Contains(data, 0)
}
