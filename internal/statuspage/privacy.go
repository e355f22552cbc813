package statuspage

import (
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
)

// whyHidden says why a request may see nothing from records, or returns "" if it may.
func whyHidden(r *http.Request, loopback, showUsers bool) string {
	switch {
	case loopback && !isLocalName(r.Host):
		// Any web site can point a name of its own at 127.0.0.1, and so have its
		// visitors' browsers read this page. No setting allows that.
		return "the page was not opened as localhost or a loopback address"
	case showUsers:
		return ""
	case !loopback:
		return "the page is served beyond loopback; set show_users: true to allow them"
	case r.Header.Get("Forwarded") != "" || r.Header.Get("X-Forwarded-For") != "":
		return "the request came through a proxy; set show_users: true to allow them"
	}
	return ""
}

func isLocalName(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// legible quotes text that has control or invisible characters, or is not UTF-8,
// so that one ID cannot pass for another.
func legible(text string) string {
	unprintable := func(r rune) bool { return !strconv.IsPrint(r) }
	if !utf8.ValidString(text) || strings.ContainsFunc(text, unprintable) || strings.TrimSpace(text) != text {
		return strconv.Quote(text)
	}
	return text
}
