# Makes the certificates, tokens and credential helper that the cases name, in the current folder.
set -eu

# key NAME KIND: in the forms that openssl's older commands, kubeadm and cfssl write.
key() {
    case $2 in
        rsa) openssl genrsa -traditional -out "$1.key" 2048 ;;
        ed25519) openssl genpkey -algorithm ed25519 -out "$1.key" ;;
        *) openssl ecparam -name "$2" -genkey -out "$1.key" ;;
    esac
}
# issue NAME KIND ISSUER EXTENSIONS [FLAGS]: the issuer may be NAME itself.
issue() {
    name=$1 issuer=$3 extensions=$4
    key "$1" "$2"
    shift 4
    signer="-CA $issuer.crt -CAkey $issuer.key"
    [ "$issuer" != "$name" ] || signer="-key $name.key"
    printf '%b\n' "$extensions" > extensions
    openssl req -new -key "$name.key" -subj "/CN=$name" |
        openssl x509 -req $signer ${extensions:+-extfile extensions} -out "$name.crt" "$@"
}
authority='basicConstraints=critical,CA:TRUE'
client='extendedKeyUsage=clientAuth'
names() { echo "subjectAltName=DNS:$1.corp.test"; }

issue ca prime256v1 ca "$authority"
issue ca521 secp521r1 ca521 "$authority"
issue middle prime256v1 ca "$authority"
cat ca521.crt ca.crt > both.crt

for kind in rsa ed25519 prime256v1 secp384r1 secp521r1; do issue $kind $kind ca "$client"; done
openssl pkey -in secp521r1.key -out secp521r1.pkcs8
issue chained prime256v1 middle "$client"
cat middle.crt chained.key >> chained.crt
# From 3.2, openssl makes version 1 only on request.
issue version1 rsa ca ''
is_version1() { openssl x509 -in version1.crt -text | grep -q 'Version: 1'; }
is_version1 || openssl req -new -x509v1 -config /dev/null -key version1.key -subj /CN=version1 \
    -CA ca.crt -CAkey ca.key -out version1.crt
is_version1

issue api prime256v1 ca "$(names api)"
issue p521 secp521r1 ca521 "$(names p521)" -sha512
issue sha256 prime256v1 ca521 "$(names sha256)" -sha256
issue self prime256v1 self "$(names self)\n$authority"
issue expired prime256v1 expired "$(names expired)\n$authority" -days -1
issue misnamed prime256v1 misnamed "$(names other)\n$authority"

printf 'visitor\r\n' > token
cat > helper <<'END'
#!/bin/sh
[ -t 0 ] && terminal=true || terminal=false
echo "{\"asked\": $KUBERNETES_EXEC_INFO, \"terminal\": $terminal, \"tenant\": \"$TENANT\"}" >> runs
echo 'Log in at https://login.test/device' >&2
pem() { sed 's/$/\\n/' "$1" | tr -d '\n'; }
case $1 in
    token) status="\"token\": \"visitor\", \"expirationTimestamp\": \"$(date -u -d '55 seconds' +%FT%TZ)\"" ;;
    certificate) status="\"clientCertificateData\": \"$(pem version1.crt)\", \"clientKeyData\": \"$(pem version1.key)\"" ;;
    *) exit 1 ;;
esac
printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {%s}}' "$status"
END
chmod +x helper
