# Each case changes the file `config`, which KUBECONFIG names. Its current context `a` has the cluster `a`,
# the user `a` with the token `own`, and the namespace `shop`. The context `b` has `b`, `other` and `depot`.
#
#   cluster, user, context   fields of the entries `a`; null removes one
#   top                      fields of the file itself
#   files, env, flags        beside it
#   expect                   a part of what both programs must do, or `refused`
#   chary                    the same for Chary alone, where it takes more than kubectl
- {name: as it is, expect: server a; namespace shop; authorization Bearer own}

# Finding the file
- {name: in the home folder, env: {KUBECONFIG: ""}, files: {.kube/config: $CONFIG}, expect: server a}
- {name: the flag wins, env: {KUBECONFIG: broken}, files: {broken: "["}, flags: --kubeconfig config, expect: server a}
- {name: the flag names no file, flags: --kubeconfig absent, expect: refused}
- {name: a list with gaps, env: {KUBECONFIG: ":absent:empty:config:config:"}, files: {empty: ""}, expect: server a}
- {name: a list with a broken file, env: {KUBECONFIG: "config:broken"}, files: {broken: "["}, expect: refused}
- name: the first current context wins
  env: {KUBECONFIG: "first:config"}
  files: {first: "current-context: b"}
  expect: server b; namespace depot; authorization Bearer other
- name: the first user of a name wins whole
  env: {KUBECONFIG: "first:config"}
  user: {as: somebody}
  files: {first: "users: [{name: a, user: {token: first}}]"}
  expect: authorization Bearer first;
- name: paths start at the file that names them
  env: {KUBECONFIG: "team/users:config"}
  files: {team/users: "users: [{name: a, user: {tokenFile: token}}]", team/token: near, token: far}
  expect: Bearer near

# The format
- {name: no apiVersion or kind, top: {apiVersion: null, kind: null}, expect: server a}
- {name: another kind, top: {kind: Secret}, expect: refused}
- {name: unknown fields, top: {colour: blue}, cluster: {colour: blue}, user: {colour: blue}, expect: server a}
- name: null lists
  env: {KUBECONFIG: "first:config"}
  files: {first: "{clusters: null, contexts: null, users: null, preferences: {}, current-context: ''}"}
  expect: server a
- name: unset fields as empty strings
  cluster: {certificate-authority: "", proxy-url: "", tls-server-name: ""}
  user: {client-certificate: "", client-certificate-data: "", client-key: "", client-key-data: "", tokenFile: "", username: "", password: "", as: ""}
  context: {namespace: ""}
  expect: namespace default; authorization Bearer own
- {name: a number for a token, user: {token: 1234}, expect: refused}
- name: a name twice
  env: {KUBECONFIG: "first:config"}
  files: {first: "users: [{name: a, user: {token: x}}, {name: a, user: {token: z}}]"}
  expect: refused

# Choosing
- {name: another context, flags: --context b, expect: server b; namespace depot; authorization Bearer other}
- {name: another cluster, flags: --cluster b, expect: server b; namespace shop; authorization Bearer own}
- {name: another user, flags: --user b, expect: server a; namespace shop; authorization Bearer other}
- {name: another namespace, flags: -n given, expect: namespace given}
- {name: an empty namespace, flags: --namespace=, expect: namespace shop}
- {name: a flag twice, flags: --context a --context b, expect: server b}
- {name: no such context, flags: --context c, expect: refused}
- {name: no such cluster, flags: --cluster c, expect: refused}
- {name: no such user, flags: --user c, expect: refused}
- {name: no such current context, top: {current-context: c}, expect: refused}
- {name: no current context, top: {current-context: ""}, expect: refused}
- {name: flags in place of a context, top: {current-context: ""}, flags: --cluster b --user a, expect: server b; namespace default; authorization Bearer own}
- {name: flags in place of a file, env: {KUBECONFIG: absent}, flags: -s https://$B --token given --certificate-authority ca.crt, expect: server b; namespace default; authorization Bearer given}
- {name: a timeout, flags: --request-timeout 30s, expect: server a}
- {name: a timeout in seconds, flags: --request-timeout 30, expect: server a}
- {name: no timeout, flags: --request-timeout 0, expect: server a}
- {name: a malformed timeout, flags: --request-timeout soon, expect: refused}

# The server
- {name: another server, flags: --server https://$B, expect: server b; namespace shop; authorization Bearer own}
- {name: a trailing slash, cluster: {server: "https://$A/"}, expect: server a; namespace}
- {name: a line break after it, cluster: {server: "https://$A\n"}, expect: refused}
- {name: a path, cluster: {server: "https://$A/prefix"}, expect: server a/prefix}
- {name: no scheme before a TLS server, cluster: {server: $A}, expect: refused}
- {name: no scheme before a plain server, cluster: {server: $PLAIN}, expect: server plain; namespace shop; no authorization}
- {name: a plain server by flag gets no token, flags: --server http://$PLAIN, expect: server plain; namespace shop; no authorization}
- {name: a plain server in the file, cluster: {server: "http://$PLAIN"}, expect: no authorization, chary: Bearer own}
- {name: a plain server on another host, cluster: {server: "http://api.example.test"}, env: {HTTP_PROXY: "http://$PLAIN"}, expect: server plain; namespace shop; no authorization}
- {name: a plain server behind a proxy, cluster: {server: "http://$CLOSED", proxy-url: "http://$PLAIN"}, expect: server plain; namespace shop; no authorization}
- {name: a user in the URL, cluster: {server: "https://me:p%40ss@$A"}, expect: authorization Basic bWU6cEBzcw==}
- {name: only HTTP/1.1, cluster: {server: "https://$HTTP1"}, expect: server http1}

# TLS
- {name: a CA file, cluster: {certificate-authority-data: null, certificate-authority: ca.crt}, expect: server a}
- {name: a CA file that is missing, cluster: {certificate-authority-data: null, certificate-authority: absent}, expect: refused}
- {name: a CA twice, cluster: {certificate-authority: ca.crt}, expect: refused}
- {name: no CA, cluster: {certificate-authority-data: null}, expect: refused}
- {name: the wrong CA, cluster: {server: "https://$SELF_SIGNED"}, expect: refused}
- {name: a certificate that is its own CA, cluster: {server: "https://$SELF_SIGNED"}, flags: --certificate-authority self-signed.crt, expect: server self_signed}
- {name: unchecked, cluster: {server: "https://$SELF_SIGNED", certificate-authority-data: null, insecure-skip-tls-verify: true}, expect: server self_signed}
- {name: unchecked by flag, cluster: {server: "https://$SELF_SIGNED"}, flags: --insecure-skip-tls-verify, expect: server self_signed}
- {name: checked by flag, cluster: {server: "https://$SELF_SIGNED"}, flags: --insecure-skip-tls-verify=false, expect: refused}
- {name: unchecked and a CA, cluster: {insecure-skip-tls-verify: true}, expect: refused}
- {name: a server name, cluster: {tls-server-name: api.example.test}, expect: server a}
- {name: a wrong server name, cluster: {tls-server-name: wrong.example.test}, expect: refused}
- {name: another server drops the name, cluster: {tls-server-name: wrong.example.test}, flags: --server https://$B, expect: server b}

# The user
- {name: a token by flag, flags: --token given, expect: Bearer given}
- {name: a token with a newline, user: {token: "own\n"}, expect: refused}
- {name: a token file with a newline, user: {token: null, tokenFile: token}, files: {token: "filed\n"}, expect: Bearer filed;}
- {name: a token file and a token, user: {tokenFile: token}, files: {token: filed}, expect: Bearer filed}
- {name: a token file and a token by flag, user: {token: null, tokenFile: token}, files: {token: filed}, flags: --token given, expect: Bearer filed}
- {name: a missing token file, user: {token: null, tokenFile: absent}, expect: refused}
- {name: a missing token file and a token, user: {tokenFile: absent}, expect: Bearer own}
- {name: a password, user: {token: null, username: me, password: p@ss}, expect: Basic bWU6cEBzcw==}
- {name: a password and a token, user: {username: me, password: p@ss}, expect: refused}
- {name: certificate files, user: {token: null, client-certificate: tls.crt, client-key: tls.key}, expect: no authorization; a certificate}
- {name: certificate data and a token, user: {client-certificate-data: $CERTIFICATE, client-key-data: $KEY}, expect: Bearer own; a certificate}
- {name: a certificate by flags, flags: --client-certificate tls.crt --client-key tls.key, expect: a certificate}
- {name: a certificate without a key, user: {client-certificate: tls.crt}, expect: refused}
- {name: impersonation, user: {as: me, as-uid: "7", as-groups: [x, z], as-user-extra: {scope: [view]}}, expect: impersonate-extra-scope view; impersonate-group x; impersonate-group z; impersonate-uid 7; impersonate-user me}
- {name: impersonation by flags, user: {as: me, as-groups: [x]}, flags: --as you --as-group p --as-group q, expect: impersonate-group p; impersonate-group q; impersonate-user you}
- {name: a group and no user, flags: --as-group p, expect: refused}
- name: an OIDC token
  user: {token: null, auth-provider: {name: oidc, config: {client-id: c, idp-issuer-url: "https://$CLOSED", id-token: e30.eyJleHAiOjQxMDI0NDQ4MDB9.c2ln}}}
  expect: Bearer e30.
- {name: a provider that is gone, user: {token: null, auth-provider: {name: gcp}}, expect: refused}

# Login plugins. `login` prints its first argument as the status, or else the token $TOKEN.
- name: a plugin
  user: {token: null, exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, interactiveMode: Never, env: [{name: TOKEN, value: fresh}]}}
  expect: Bearer fresh; 1 login
- name: a beta plugin with nulls
  files: {first: "users: [{name: a, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: ./login, args: null, env: null}}}]"}
  env: {KUBECONFIG: "first:config", TOKEN: inherited}
  expect: Bearer inherited; 1 login
- name: a token that expires soon
  user: {token: null, exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: ./login, args: ['{"token": "brief", "expirationTimestamp": "$SOON"}']}}
  expect: Bearer brief; 1 login
- name: a plugin that gives a certificate
  user: {token: null, exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: /bin/cat, args: [certificate.json]}}
  expect: no authorization; a certificate
- name: a token wins over a plugin
  user: {token: null, exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: ./login}}
  flags: --token given
  expect: Bearer given; 0 login
- {name: a plugin that fails, user: {token: null, exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: /bin/false}}, expect: refused}
- {name: a plugin that is missing, user: {token: null, exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: ./absent}}, expect: refused}
- {name: a plugin of an old version, user: {token: null, exec: {apiVersion: client.authentication.k8s.io/v1alpha1, command: ./login}}, env: {TOKEN: t}, expect: refused}
- {name: a plugin without interactiveMode, user: {token: null, exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login}}, env: {TOKEN: t}, expect: refused}
- {name: a plugin that needs a terminal, user: {token: null, exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, interactiveMode: Always}}, env: {TOKEN: t}, expect: refused}

# Proxies. Both lead to the server `a`, whatever they are asked for.
- {name: loopback is never proxied, env: {HTTPS_PROXY: "http://$CLOSED"}, expect: server a}
- {name: nor is localhost, cluster: {server: "https://localhost:$A_PORT"}, env: {https_proxy: "http://$CLOSED"}, expect: server a}
- {name: HTTPS_PROXY, cluster: {server: "https://api.example.test"}, env: {HTTPS_PROXY: "http://$PROXY"}, expect: "proxy api.example.test:443"}
- {name: a proxy without a scheme, cluster: {server: "https://api.example.test"}, env: {https_proxy: $PROXY, NO_PROXY: "other.test,192.0.2.0/24"}, expect: "proxy api.example.test:443"}
- {name: a proxy with a password, cluster: {server: "https://api.example.test"}, env: {HTTPS_PROXY: "http://me:p%40ss@$PROXY"}, expect: "proxy api.example.test:443 Basic bWU6cEBzcw=="}
- {name: proxy-url holds for loopback too, cluster: {server: "https://$B", proxy-url: "http://$PROXY"}, env: {NO_PROXY: "*"}, expect: server a}
- {name: SOCKS, cluster: {server: "https://api.example.test", proxy-url: "socks5://$SOCKS"}, expect: "proxy api.example.test:443"}
- {name: a proxy of another scheme, cluster: {proxy-url: "ftp://$PROXY"}, expect: refused}
