// Package faults holds the fault suite, which is all tests: real processes under
// load on a three-node Apache Kafka, while they, the brokers and the requests
// between them fail. It needs Java, and Maven the first time.
//
//	go test -tags integration -v ./internal/faults
//
// The seed fixes the records and the order of the faults, but not their timing.
// docs/guarantees.md describes the flags and the long run.
package faults
