# Has the proxy ask extauthz about every HTTP request.
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: extauthz
  namespace: default  # CHANGE
  annotations:
    # Keeps the cluster where Istio trims those that no route uses.
    envoyfilter.istio.io/referenced-services: extauthz/extauthz.extauthz.svc.cluster.local
spec:
  workloadSelector:
    labels: {app: web}  # CHANGE
  configPatches:
  - applyTo: HTTP_FILTER
    match:
      context: SIDECAR_INBOUND
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
            subFilter: {name: envoy.filters.http.router}
    patch:
      operation: INSERT_BEFORE  # last, so the token has been verified
      value:
        name: extauthz  # not the usual name, which a CUSTOM policy's filter has
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
          transport_api_version: V3
          stat_prefix: extauthz
          grpc_service:
            envoy_grpc:
              cluster_name: outbound|9191||extauthz.extauthz.svc.cluster.local
              authority: extauthz.extauthz.svc.cluster.local  # the default, the cluster's name, is not valid
            # A flood makes Envoy fall behind, so a short timeout would let a client switch the
            # limits off. The pings and health checks below find a replica that is gone.
            timeout: 600s
            retry_policy:
              retry_on: connect-failure,refused-stream,reset
              num_retries: 5
              retry_host_predicate:
              - name: envoy.retry_host_predicates.previous_hosts
                typed_config:
                  "@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
              host_selection_retry_max_attempts: 10
              retry_back_off: {base_interval: 0.01s, max_interval: 600s}  # which also ends each try
          failure_mode_allow: true
          encode_raw_headers: true
          route_metadata_context_namespaces: [extauthz]                # the route's scope
          metadata_context_namespaces: [envoy.filters.http.jwt_authn]  # the token's claims

  # deploy/envoy.yaml explains each of these.
  - applyTo: CLUSTER
    match:
      context: SIDECAR_OUTBOUND
      cluster: {service: extauthz.extauthz.svc.cluster.local, portNumber: 9191}
    patch:
      operation: MERGE
      value:
        connect_timeout: 2s
        typed_extension_protocol_options:
          envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
            "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
            explicit_http_config:
              http2_protocol_options:
                connection_keepalive: {interval: 1s, timeout: 4s}
                max_outbound_frames: 100000000
                max_outbound_control_frames: 100000000
        health_checks:
        - grpc_health_check: {authority: extauthz.extauthz.svc.cluster.local}
          timeout: 1s
          interval: 1s
          no_traffic_interval: 1s
          healthy_threshold: 1
          unhealthy_threshold: 2
        ignore_health_on_host_removal: true
        common_lb_config: {healthy_panic_threshold: {value: 0}, update_merge_window: 0s}

  # Otherwise //upload or /%2Fupload would reach the application under another route's scope.
  - applyTo: NETWORK_FILTER
    match:
      context: SIDECAR_INBOUND
      listener:
        filterChain:
          filter: {name: envoy.filters.network.http_connection_manager}
    patch:
      operation: MERGE
      value:
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          merge_slashes: true
          path_with_escaped_slashes_action: UNESCAPE_AND_REDIRECT

  # So would /upload;x, which Java's servers read as /upload.
  - applyTo: ROUTE_CONFIGURATION
    match: {context: SIDECAR_INBOUND}
    patch:
      operation: MERGE
      value: {ignore_path_parameters_in_path_matching: true}
