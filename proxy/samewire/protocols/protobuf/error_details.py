"""The standard details of a gRPC error, from `google/rpc/error_details.proto`.

A service's own files need not import them, so its schema seldom has them. By number, the order of a map would count.
"""

from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto

PACKAGE = "google.rpc"

# The fields of each message, which are numbered from 1. A nested message follows the one that holds it.
_MESSAGES = {
    "ErrorInfo": "string reason, string domain, repeated MetadataEntry metadata",
    "ErrorInfo.MetadataEntry": "string key, string value",
    "RetryInfo": "google.protobuf.Duration retry_delay",
    "DebugInfo": "repeated string stack_entries, string detail",
    "QuotaFailure": "repeated Violation violations",
    "QuotaFailure.Violation": (
        "string subject, string description, string api_service, string quota_metric, string quota_id, "
        "repeated QuotaDimensionsEntry quota_dimensions, int64 quota_value, optional int64 future_quota_value"
    ),
    "QuotaFailure.Violation.QuotaDimensionsEntry": "string key, string value",
    "PreconditionFailure": "repeated Violation violations",
    "PreconditionFailure.Violation": "string type, string subject, string description",
    "BadRequest": "repeated FieldViolation field_violations",
    "BadRequest.FieldViolation": "string field, string description, string reason, LocalizedMessage localized_message",
    "RequestInfo": "string request_id, string serving_data",
    "ResourceInfo": "string resource_type, string resource_name, string owner, string description",
    "Help": "repeated Link links",
    "Help.Link": "string description, string url",
    "LocalizedMessage": "string locale, string message",
}
_SCALARS = {"string": FieldDescriptorProto.TYPE_STRING, "int64": FieldDescriptorProto.TYPE_INT64}


def error_details_file() -> FileDescriptorProto:
    file = FileDescriptorProto(name="google/rpc/error_details.proto", package=PACKAGE, syntax="proto3")
    file.dependency.append("google/protobuf/duration.proto")
    messages: dict[str, DescriptorProto] = {}
    for full_name, fields in _MESSAGES.items():
        holder, _, name = full_name.rpartition(".")
        siblings = messages[holder].nested_type if holder else file.message_type
        message = messages[full_name] = siblings.add(name=name)
        message.options.map_entry = name.endswith("Entry")
        for declaration in fields.split(", "):
            _add_field(message, declaration)
    return file


def _add_field(message: DescriptorProto, declaration: str) -> None:
    """Adds the next field, which is declared as in `repeated Link links`."""
    *label, kind, name = declaration.split()
    field = message.field.add(name=name, number=len(message.field) + 1)
    field.label = field.LABEL_REPEATED if label == ["repeated"] else field.LABEL_OPTIONAL
    field.type = _SCALARS.get(kind, field.TYPE_MESSAGE)
    if kind not in _SCALARS:
        field.type_name = kind
    if label == ["optional"]:
        field.oneof_index, field.proto3_optional = len(message.oneof_decl), True
        message.oneof_decl.add(name=f"_{name}")
