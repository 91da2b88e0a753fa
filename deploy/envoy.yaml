# Envoy in front of an application, with extauthz limiting every request by policy.yaml.
# To adopt it, change the routes and the lines marked CHANGE, and add TLS to the listener.
#
#   envoy --config-path deploy/envoy.yaml

admin:
  address: {socket_address: {address: 127.0.0.1, port_value: 9901}}

static_resources:
  listeners:
  - name: public
    address: {socket_address: {address: 0.0.0.0, port_value: 10000}}
    per_connection_buffer_limit_bytes: 32768
    filter_chains:
    - filters:
      - name: envoy.filters.network.http_connection_manager
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: public
          use_remote_address: true
          request_headers_timeout: 10s

          # Otherwise //upload or /x/../upload would reach the app under another route's scope.
          normalize_path: true
          merge_slashes: true
          path_with_escaped_slashes_action: UNESCAPE_AND_REDIRECT

          # Remove a client's own copy of every header that the policy names under identity.
          # A route's request_headers_to_remove would act too late, after the check.
          early_header_mutation_extensions:
          - name: strip-identity
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
              mutations:
              - remove: x-user-id

          route_config:
            ignore_path_parameters_in_path_matching: true  # Java's servers read /upload;x as /upload
            virtual_hosts:
            - name: app
              domains: ["*"]
              # A scope goes on the route: Envoy does not send a virtual host's metadata.
              routes:
              - match: {path_separated_prefix: /contact}
                route: {cluster: app}
                metadata: {filter_metadata: {extauthz: {scope: contact}}}
              - match: {path_separated_prefix: /upload}
                route: {cluster: app}
                metadata: {filter_metadata: {extauthz: {scope: upload}}}
              - match: {prefix: /}  # names no scope, so it gets the policy's default
                route: {cluster: app}

          http_filters:
          # First, so that the check knows who is calling.
          - name: envoy.filters.http.jwt_authn
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.jwt_authn.v3.JwtAuthentication
              providers:
                issuer:
                  issuer: https://issuer.example.com  # CHANGE
                  audiences: [api]                    # CHANGE
                  remote_jwks:
                    http_uri:
                      uri: http://127.0.0.1:8081/.well-known/jwks.json  # CHANGE
                      cluster: issuer
                      timeout: 5s
                    async_fetch: {}
                  jwt_cache_config: {}
                  forward: true
                  claim_to_headers:
                  - {claim_name: sub, header_name: x-user-id}
                  payload_in_metadata: jwt_payload  # for the policy's claim sources
              # On every path: no token is an anonymous caller, and a bad token is a 401.
              rules:
              - match: {prefix: /}
                requires:
                  requires_any:
                    requirements:
                    - provider_name: issuer
                    - allow_missing: {}

          - name: envoy.filters.http.ext_authz
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
              transport_api_version: V3
              grpc_service:
                envoy_grpc: {cluster_name: extauthz}
                timeout: 0.25s  # at least twice --store-timeout
                # Retry only a check that never arrived, or one request could be counted twice.
                retry_policy:
                  retry_on: connect-failure,refused-stream
                  num_retries: 1
                  # Envoy also ends each try after max_interval, so keep that above the timeout.
                  retry_back_off: {base_interval: 0.01s, max_interval: 60s}
              # When extauthz cannot be reached, requests pass unlimited. Alert on Envoy's
              # counter http.public.ext_authz.failure_mode_allowed.
              failure_mode_allow: true
              encode_raw_headers: true  # keeps repeated headers apart, and their bytes intact
              route_metadata_context_namespaces: [extauthz]                # the route's scope
              metadata_context_namespaces: [envoy.filters.http.jwt_authn]  # the token's claims

          - name: envoy.filters.http.router
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router

          access_log:
          - name: envoy.access_loggers.stdout
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.access_loggers.stream.v3.StdoutAccessLog
              log_format:
                json_format:
                  time: "%START_TIME%"
                  address: "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%"
                  method: "%REQ(:METHOD)%"
                  path: "%PATH(NQ)%"  # without the query, which may hold a token
                  status: "%RESPONSE_CODE%"
                  flags: "%RESPONSE_FLAGS%"
                  duration_ms: "%DURATION%"
                  scope: "%DYNAMIC_METADATA(envoy.filters.http.ext_authz:scope)%"
                  verdict: "%DYNAMIC_METADATA(envoy.filters.http.ext_authz:verdict)%"

  clusters:
  - name: extauthz
    type: STRICT_DNS  # checks are spread over every address of the name
    dns_lookup_family: V4_ONLY
    connect_timeout: 0.1s
    load_assignment:
      cluster_name: extauthz
      endpoints:
      - lb_endpoints:
        - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 9191}}}  # CHANGE
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config: {http2_protocol_options: {}}
    # A stopping replica fails this check first, so Envoy leaves it before it goes.
    health_checks:
    - grpc_health_check: {}
      timeout: 1s
      interval: 1s
      no_traffic_interval: 1s
      healthy_threshold: 1
      unhealthy_threshold: 2
    common_lb_config: {update_merge_window: 0s}  # act on a change of health at once
    # A check that overflows a breaker passes unlimited, so the defaults (1,024 checks and 3
    # retries at once) would let a flood switch the limits off. The timeout bounds the queue.
    circuit_breakers:
      thresholds:
      - max_connections: 1000000
        max_pending_requests: 1000000
        max_requests: 1000000
        max_retries: 1000000

  - name: app
    type: STRICT_DNS
    dns_lookup_family: V4_ONLY
    load_assignment:
      cluster_name: app
      endpoints:
      - lb_endpoints:
        - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8080}}}  # CHANGE

  # Serves the keys that verify tokens. Off this host, give it a TLS transport_socket that
  # checks the certificate: whoever can answer here can be any user.
  - name: issuer
    type: STRICT_DNS
    dns_lookup_family: V4_ONLY
    load_assignment:
      cluster_name: issuer
      endpoints:
      - lb_endpoints:
        - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8081}}}  # CHANGE

# Bounds the connections that clients may hold open. Keep it under half the open-file limit.
overload_manager:
  resource_monitors:
  - name: envoy.resource_monitors.global_downstream_max_connections
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig
      max_active_downstream_connections: 50000
