"""Writes JSON events again with Confluent's own serializers.

Usage: confluent.py REGISTRY_URL DESCRIPTOR_SET... < events

Each input line is {"version": 1 or 2, "event": {...}}, and there is one
descriptor set for each version. Each output line maps a format to the key and
value that its serializer wrote, in base64.
"""

import base64
import json
import sys
from datetime import datetime

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

registry = SchemaRegistryClient({"url": sys.argv[1]})


def avro_record(name, **fields):
    return json.dumps({
        "type": "record", "name": name, "namespace": "shop",
        "fields": [{"name": field, "type": kind} for field, kind in fields.items()],
    })


def avro_writer(version):
    registry.register_schema("device", Schema(avro_record("Device", id="string"), "AVRO"))
    fields = {
        "userId": ["null", "string"],
        "id": ["null", "int" if version == 1 else "long"],
        "at": {"type": "long", "logicalType": "timestamp-millis" if version == 1 else "timestamp-micros"},
        "kind": {"type": "enum", "name": "Kind", "symbols": ["VIEW", "COMMENT"]},
        "bot": "boolean",
    }
    references = []
    if version == 2:
        fields = {"device": ["null", "shop.Device"], "labels": {"type": "map", "values": "string"}, **fields}
        references = [SchemaReference("shop.Device", "device", 1)]
    value = AvroSerializer(registry, Schema(avro_record("Event", **fields), "AVRO", references))
    key = AvroSerializer(registry, avro_record("Key", tenant="string"))

    def write(event, key_context, value_context):
        event = {"userId": None, "id": None, "device": None, **event}
        event["at"] = datetime.fromisoformat(event["at"].replace("Z", "+00:00"))
        return key(event, key_context), value(event, value_context)

    return write


def protobuf_writer(version):
    pool = descriptor_pool.DescriptorPool()
    with open(sys.argv[1 + version], "rb") as file:
        for description in descriptor_pb2.FileDescriptorSet.FromString(file.read()).file:
            pool.Add(description)

    def writer(name):
        message = message_factory.GetMessageClass(pool.FindMessageTypeByName(name))
        serializer = ProtobufSerializer(message, registry)
        return lambda event, context: serializer(
            json_format.ParseDict(event, message(), ignore_unknown_fields=True), context)

    key, value = writer("shop.Event.Key"), writer("shop.Event")
    return lambda event, key_context, value_context: (key(event, key_context), value(event, value_context))


def json_schema_writer(version):
    serializer = JSONSerializer(json.dumps({"title": f"Event{version}", "type": "object"}), registry)
    return lambda event, key_context, value_context: (
        serializer({"tenant": event["tenant"]}, key_context), serializer(event, value_context))


makers = {"avro": avro_writer, "protobuf": protobuf_writer, "json_schema": json_schema_writer}
writers = {(name, version): make(version) for name, make in makers.items() for version in (1, 2)}
for line in sys.stdin:
    twin = json.loads(line)
    written = {}
    for name in makers:
        contexts = SerializationContext(name, MessageField.KEY), SerializationContext(name, MessageField.VALUE)
        parts = writers[name, twin["version"]](twin["event"], *contexts)
        written[name] = [base64.b64encode(part).decode() for part in parts]
    print(json.dumps(written))
