package authz

import (
	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	authv3 "github.com/envoyproxy/go-control-plane/envoy/service/auth/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/structpb"
)

// The numbers of the fields that this package reads and writes. They come from the descriptors.

func number(message proto.Message, name protoreflect.Name) protowire.Number {
	return message.ProtoReflect().Descriptor().Fields().ByName(name).Number()
}

var (
	checkAttributes   = number(&authv3.CheckRequest{}, "attributes")
	attrSource        = number(&authv3.AttributeContext{}, "source")
	attrRequest       = number(&authv3.AttributeContext{}, "request")
	attrExtensions    = number(&authv3.AttributeContext{}, "context_extensions")
	attrMetadata      = number(&authv3.AttributeContext{}, "metadata_context")
	attrRouteMetadata = number(&authv3.AttributeContext{}, "route_metadata_context")
	peerAddress       = number(&authv3.AttributeContext_Peer{}, "address")
	peerPrincipal     = number(&authv3.AttributeContext_Peer{}, "principal")
	addressSocket     = number(&corev3.Address{}, "socket_address")
	socketAddress     = number(&corev3.SocketAddress{}, "address")
	requestHTTP       = number(&authv3.AttributeContext_Request{}, "http")
	httpMethod        = number(&authv3.AttributeContext_HttpRequest{}, "method")
	httpHost          = number(&authv3.AttributeContext_HttpRequest{}, "host")
	httpPath          = number(&authv3.AttributeContext_HttpRequest{}, "path")
	httpHeaders       = number(&authv3.AttributeContext_HttpRequest{}, "headers")
	httpHeaderMap     = number(&authv3.AttributeContext_HttpRequest{}, "header_map")
	headerMapHeaders  = number(&corev3.HeaderMap{}, "headers")
	headerKey         = number(&corev3.HeaderValue{}, "key")
	headerValue       = number(&corev3.HeaderValue{}, "value")
	headerRawValue    = number(&corev3.HeaderValue{}, "raw_value")
	metadataFilters   = number(&corev3.Metadata{}, "filter_metadata")

	structFields = number(&structpb.Struct{}, "fields")
	listValues   = number(&structpb.ListValue{}, "values")
	valueNumber  = number(&structpb.Value{}, "number_value")
	valueString  = number(&structpb.Value{}, "string_value")
	valueBool    = number(&structpb.Value{}, "bool_value")
	valueStruct  = number(&structpb.Value{}, "struct_value")
	valueList    = number(&structpb.Value{}, "list_value")

	responseStatus   = number(&authv3.CheckResponse{}, "status")
	responseOK       = number(&authv3.CheckResponse{}, "ok_response")
	responseDenied   = number(&authv3.CheckResponse{}, "denied_response")
	responseMetadata = number(&authv3.CheckResponse{}, "dynamic_metadata")
	statusCode       = number(&status.Status{}, "code")
	okHeaders        = number(&authv3.OkHttpResponse{}, "response_headers_to_add")
	deniedStatus     = number(&authv3.DeniedHttpResponse{}, "status")
	deniedHeaders    = number(&authv3.DeniedHttpResponse{}, "headers")
	deniedBody       = number(&authv3.DeniedHttpResponse{}, "body")
	httpStatusCode   = number(&typev3.HttpStatus{}, "code")
	optionHeader     = number(&corev3.HeaderValueOption{}, "header")
	optionAction     = number(&corev3.HeaderValueOption{}, "append_action")
)

// The fields of an entry of any protobuf map.
const entryKey, entryValue protowire.Number = 1, 2
