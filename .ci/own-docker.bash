# Sourced, as root. Starts a Docker daemon in a network namespace with no way out,
# points `docker` at it, and removes both when the script ends. It sets $work to a
# scratch directory, and "${inside[@]}" to a prefix that runs a command in the namespace.
# Needs Debian's docker.io and iproute2.

for tool in dockerd docker ip nsenter; do
	command -v $tool >/dev/null || {
		echo "$0: $tool is missing" >&2
		exit 1
	}
done

work=$(mktemp -d)
namespace=dedupconsumer-$$
daemon=
clean_up() {
	if [[ $daemon ]]; then
		docker ps -q | xargs -r docker rm -f >/dev/null || true
		kill "$daemon" && wait "$daemon" || true
	fi
	ip netns delete "$namespace" || true
	# dockerd leaves the mount of its own network namespace behind.
	umount "$work/exec/netns/default" 2>/dev/null || true
	rm -rf "$work"
}
trap clean_up EXIT

ip netns add "$namespace"
ip -n "$namespace" link set lo up
# Not `ip netns exec`, which hides the cgroups that dockerd needs.
inside=(nsenter "--net=/run/netns/$namespace")

unset DOCKER_CONTEXT DOCKER_TLS_VERIFY KAFKA_BROKERS
export DOCKER_HOST=unix://$work/docker.sock DOCKER_CONFIG=$work/client
echo '{}' >"$work/daemon.json"
"${inside[@]}" dockerd --iptables=false --ip-masq=false --host "$DOCKER_HOST" --config-file "$work/daemon.json" \
	--data-root "$work/data" --exec-root "$work/exec" --pidfile "$work/pid" >"$work/dockerd.log" 2>&1 &
daemon=$!
until docker info >/dev/null 2>&1; do
	if ! kill -0 "$daemon" 2>/dev/null; then
		daemon=
		tail -n 30 "$work/dockerd.log" >&2
		exit 1
	fi
	sleep 0.2
done
