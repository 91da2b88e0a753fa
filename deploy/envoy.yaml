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
          use_remote_address: true  # behind a load balancer, see "Client addresses" in docs/envoy.md
          request_headers_timeout: 10s
          # Django, Rails and PHP read x_user_id as x-user-id, which the check would not.
          common_http_protocol_options: {headers_with_underscores_action: DROP_HEADER}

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
              typed_per_filter_config:
                envoy.filters.http.cors:
                  "@type": type.googleapis.com/envoy.extensions.filters.http.cors.v3.CorsPolicy
                  allow_origin_string_match:
                  - exact: https://app.example.com  # CHANGE to the origins of your pages
                  allow_methods: GET, POST, PUT, PATCH, DELETE
                  allow_headers: authorization, content-type
                  # Without this, a script gets the 429 but cannot read when to try again.
                  expose_headers: retry-after, x-rate-limit-limit, x-rate-limit-remaining, x-rate-limit-reset
                  max_age: "7200"
              # A scope goes on the route: Envoy does not send a virtual host's metadata.
              # Each pattern also matches /upload/photo, and the spellings that applications
              # take as the same: /upload.json (DRF, Rails) and /UPLOAD (Express, ASP.NET).
              routes:
              - match: {safe_regex: {regex: '(?i)/contact([./].*)?'}}
                route: {cluster: app}
                metadata: {filter_metadata: {extauthz: {scope: contact}}}
              - match: {safe_regex: {regex: '(?i)/upload([./].*)?'}}
                route: {cluster: app}
                metadata: {filter_metadata: {extauthz: {scope: upload}}}
              - match: {prefix: /}  # names no scope, so it gets the policy's default
                route: {cluster: app}

          http_filters:
          # First, so that it answers preflights, and adds its headers to a 429 or a 401.
          - name: envoy.filters.http.cors
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors

          # Before the check, so that the check knows who is calling.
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
                  # Envoy matches the scheme to the letter, and would take the others as anonymous.
                  from_headers:
                  - {name: authorization, value_prefix: "Bearer "}
                  - {name: authorization, value_prefix: "bearer "}
                  - {name: authorization, value_prefix: "BEARER "}
                  from_params: [access_token]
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
                # A flood makes Envoy fall behind, so a short timeout would let a client switch the
                # limits off. The cluster's pings and health checks find a replica that is gone.
                timeout: 600s
                retry_policy:
                  # Only a check that got no answer, and on another replica if there is one.
                  retry_on: connect-failure,refused-stream,reset
                  num_retries: 5
                  retry_host_predicate:
                  - name: envoy.retry_host_predicates.previous_hosts
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
                  host_selection_retry_max_attempts: 10
                  # Envoy also ends each try after max_interval, so keep that as long as the timeout.
                  retry_back_off: {base_interval: 0.01s, max_interval: 600s}
              # When no replica is left, requests pass unlimited. Alert on Envoy's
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
    type: STRICT_DNS  # checks are spread over every address of the name; in Kubernetes, use extauthz-headless
    dns_lookup_family: V4_ONLY
    connect_timeout: 2s
    load_assignment:
      cluster_name: extauthz
      endpoints:
      - lb_endpoints:
        - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 9191}}}  # CHANGE
    typed_extension_protocol_options:
      envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
        "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
        explicit_http_config:
          http2_protocol_options:
            # Ends the wait on a replica that has frozen. One that is only busy still answers pings.
            connection_keepalive: {interval: 1s, timeout: 4s}
            # Past these, Envoy closes the connection. A client that cancels 1,000 requests at
            # once would reach the defaults.
            max_outbound_frames: 100000000
            max_outbound_control_frames: 100000000
    # A stopping replica fails this check first, so Envoy leaves it before it goes.
    health_checks:
    - grpc_health_check: {}
      timeout: 1s
      interval: 1s
      no_traffic_interval: 1s
      healthy_threshold: 1
      unhealthy_threshold: 2
    common_lb_config:
      healthy_panic_threshold: {value: 0}  # or requests would go on waiting for replicas that are gone
      update_merge_window: 0s              # act on a change of health at once
    # A check that overflows a breaker passes unlimited, so the defaults (1,024 checks and 3
    # retries at once) would let a flood switch the limits off.
    circuit_breakers:
      thresholds:
      - max_connections: 4294967295
        max_pending_requests: 4294967295
        max_requests: 4294967295
        max_retries: 4294967295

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

# Envoy takes one request from each connection in turn. Otherwise a flood could keep it from
# reading the replies to its pings, and it would take a live replica for gone.
layered_runtime:
  layers:
  - name: static
    static_layer: {http.max_requests_per_io_cycle: 1}

# Bounds the connections that clients may hold open. Keep it under half the open-file limit.
overload_manager:
  resource_monitors:
  - name: envoy.resource_monitors.global_downstream_max_connections
    typed_config:
      "@type": type.googleapis.com/envoy.extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig
      max_active_downstream_connections: 50000
