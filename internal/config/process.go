package config

import (
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const defaultHTTP = "127.0.0.1:9464"

// windowShare leaves the rest of the memory to buffers and the collector.
const windowShare = 0.6

var availableMemory = memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)

func parseHTTP(n node) string {
	if !n.present() {
		return defaultHTTP
	}
	address := n.text()
	if strings.EqualFold(address, "off") || strings.EqualFold(address, "false") {
		return ""
	}
	if _, _, ok := splitAddress(address); !ok {
		n.fail("%s is not an address to listen on; write %s, :9464 for every interface, or off", n.written(), defaultHTTP)
	}
	return address
}

func parseMaxMemory(n node) int64 {
	if n.present() {
		return n.size()
	}
	bytes, err := memlimit.ApplyRatio(availableMemory, windowShare)()
	if err != nil {
		n.fail("the machine's memory is unknown (%v); set this, for example to 2GiB", err)
	}
	return int64(bytes)
}
