package sink

import (
	"bytes"
	"strconv"

	"github.com/dedupconsumer/dedupconsumer/internal/eventtime"
	"github.com/dedupconsumer/dedupconsumer/internal/record"
	"github.com/dedupconsumer/dedupconsumer/pipeline"
)

// The headers that explain a verdict.
const (
	HeaderReason     = headerPrefix + "reason"
	HeaderStage      = headerPrefix + "stage"
	HeaderDetail     = headerPrefix + "detail"
	HeaderRetryAfter = headerPrefix + "retry_after_ms"
	HeaderSource     = headerPrefix + "source"
	HeaderShadow     = headerPrefix + "shadow"

	headerPrefix = "dedup."
)

// StandInSuffix ends the dedup.detail of a reject that lacks the original's value.
const StandInSuffix = "; this is a stand-in without its value and headers"

// AppendOwnHeaders appends a record's headers less the dedup.* ones, which
// would speak of an earlier consumer's verdict.
func AppendOwnHeaders(dst, headers record.Headers) record.Headers {
	for len(headers) > 0 {
		name, _, rest, _ := headers.Next()
		if !bytes.HasPrefix(name, []byte(headerPrefix)) {
			dst = append(dst, headers[:len(headers)-len(rest)]...)
		}
		headers = rest
	}
	return dst
}

func (k *Kafka) acceptedHeaders(own record.Headers, shadow uint64) record.Headers {
	start := len(k.headers)
	k.headers = AppendOwnHeaders(k.headers, own)
	if shadow != 0 {
		k.addHeader(HeaderShadow, k.rules.AppendShadow(k.text[:0], shadow))
	}
	return k.headers[start:]
}

// rejectHeaders takes the detail from the verdict, unless one is given.
func (k *Kafka) rejectHeaders(own record.Headers, from record.Origin, v *pipeline.Verdict, detail string) record.Headers {
	start := len(k.headers)
	k.headers = AppendOwnHeaders(k.headers, own)
	k.addHeader(HeaderReason, append(k.text[:0], v.Reason.String()...))
	if v.Stage >= 0 {
		k.addHeader(HeaderStage, append(k.text[:0], k.stages[v.Stage].Name...))
	}
	if detail == "" {
		k.addHeader(HeaderDetail, k.rules.AppendDetail(k.text[:0], v))
	} else {
		k.addHeader(HeaderDetail, append(k.text[:0], detail...))
	}
	if v.Reason == pipeline.RateLimited && v.RetryAfter >= 0 {
		k.addHeader(HeaderRetryAfter, strconv.AppendInt(k.text[:0], eventtime.CeilMillis(v.RetryAfter), 10))
	}
	k.addHeader(HeaderSource, AppendSource(k.text[:0], k.input.Name, from))
	return k.headers[start:]
}

// addHeader takes a value that was built in k.text, and keeps that buffer as it has grown.
func (k *Kafka) addHeader(name string, value []byte) {
	k.headers, k.text = k.headers.Append(name, value), value
}

// AppendSource spells a record's place as dedup.source does.
func AppendSource(dst []byte, topic string, from record.Origin) []byte {
	dst = strconv.AppendInt(append(append(dst, topic...), '/'), int64(from.Partition), 10)
	return strconv.AppendInt(append(dst, '/'), from.Offset, 10)
}
