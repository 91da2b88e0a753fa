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
            timeout: 0.25s
          failure_mode_allow: true
          encode_raw_headers: true
          route_metadata_context_namespaces: [extauthz]                # the route's scope
          metadata_context_namespaces: [envoy.filters.http.jwt_authn]  # the token's claims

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
