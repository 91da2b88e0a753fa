package telemetry

import (
	"cmp"
	"context"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"google.golang.org/grpc/metadata"

	"extauthz/internal/engine"
)

// flushWithin bounds the wait for the last spans.
const flushWithin = 2 * time.Second

// StartTracing returns a Tracer if the standard OTEL_ variables ask for one, and otherwise nil.
//
// As OpenTelemetry's specification asks, a variable that cannot be honoured is
// logged and ignored. Such variables are often set for a whole cluster.
func StartTracing(ctx context.Context, version string, log *zap.Logger) *Tracer {
	if !wanted(log) {
		return nil
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("tracing has a problem", zap.Error(err)) }))
	exporter, err := newExporter(ctx, log)
	if err != nil {
		log.Warn("tracing is off, since its exporter cannot be made; check the OTEL_EXPORTER_OTLP_ variables", zap.Error(err))
		return nil
	}
	ours := resource.WithAttributes(attribute.String("service.name", "extauthz"), attribute.String("service.version", version))
	service, err := resource.New(ctx, resource.WithTelemetrySDK(), ours, resource.WithFromEnv())
	if err != nil {
		log.Warn("part of OTEL_RESOURCE_ATTRIBUTES is ignored; write KEY=VALUE pairs, with commas between", zap.Error(err))
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
	return &Tracer{provider: provider, tracer: provider.Tracer("extauthz")}
}

// wanted reports whether the variables ask for spans by OTLP.
func wanted(log *zap.Logger) bool {
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return false
	}
	exporters := strings.ToLower(os.Getenv("OTEL_TRACES_EXPORTER"))
	if exporters == "" {
		return otlpSetting("ENDPOINT") != ""
	}
	otlp := false
	for name := range strings.SplitSeq(exporters, ",") {
		switch strings.TrimSpace(name) {
		case "otlp":
			otlp = true
		case "none":
		default:
			log.Warn("an exporter in OTEL_TRACES_EXPORTER is ignored; write otlp or none", zap.String("exporter", name))
		}
	}
	return otlp
}

func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

func newExporter(ctx context.Context, log *zap.Logger) (sdk.SpanExporter, error) {
	switch protocol := strings.ToLower(otlpSetting("PROTOCOL")); protocol {
	case "grpc":
		return otlptracegrpc.New(ctx)
	case "", "http/protobuf":
	default:
		log.Warn("OTEL_EXPORTER_OTLP_PROTOCOL is ignored; write http/protobuf or grpc", zap.String("protocol", protocol))
	}
	return otlptracehttp.New(ctx)
}

// Tracer is an engine.Observer that sends a span for each check.
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
}

// Stop sends the spans that are left.
func (t *Tracer) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), flushWithin)
	defer cancel()
	_ = t.provider.Shutdown(ctx) // the error handler has logged what could not be sent
}

// Decided records the span of a check. If the proxy traces too, it lies under the proxy's span.
func (t *Tracer) Decided(ctx context.Context, d *engine.Decision) {
	parent := propagation.MapCarrier{}
	for _, name := range []string{"traceparent", "tracestate"} {
		parent[name] = strings.Join(metadata.ValueFromIncomingContext(ctx, name), ",")
	}
	ctx = propagation.TraceContext{}.Extract(ctx, parent)
	attributes := trace.WithAttributes(
		attribute.String("extauthz.scope", d.Scope),
		attribute.String("extauthz.verdict", d.Verdict.String()),
		attribute.Int("extauthz.status", d.Status),
		attribute.Int("extauthz.limits", len(d.Limits.Charges)),
	)
	_, span := t.tracer.Start(ctx, "extauthz.Check", trace.WithTimestamp(d.At), trace.WithSpanKind(trace.SpanKindServer), attributes)
	if d.Verdict == engine.Degraded {
		span.SetStatus(codes.Error, "a store gave no answer")
	}
	span.End()
}
