#!/bin/bash
# two_hosts.sh COMMAND...: runs a command on the host `near`, from which `./remote far ...` reaches
# a second one. Each has its own network, name, clocks and /dev/shm. Run it in `unshare -Urmnu`.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin
mount -t tmpfs none /run
printf '127.0.0.1 localhost\n10.77.0.1 near\n10.77.0.2 far\n' > hosts
mount --bind hosts /etc/hosts
hostname near
mount -t sysfs none /sys
ip netns add far
ip link add wire type veth peer name wire netns far
ip address add 10.77.0.1/24 dev wire
ip -n far address add 10.77.0.2/24 dev wire
for device in lo wire; do
    ip link set $device up
    ip -n far link set $device up
done
until ip link show wire | grep -q 'state UP' && ip -n far link show wire | grep -q 'state UP'; do
    sleep 0.05
done
mkdir -p /run/far-shm
mount -t tmpfs none /run/far-shm

# As ssh does, it starts from an empty environment.
cat > remote <<'END'
#!/bin/bash
while [[ $1 == -* ]]; do shift; done
shift
# The agent follows a cleared environment, but not one that says that nothing is to be recorded.
exec env -i HETSCOPE_PREFIX= env -i PATH=/usr/bin:/bin HOME="$HOME" TMPDIR="$TMPDIR" \
    nsenter --net=/run/netns/far unshare --uts --mount --time --monotonic 5000 --fork \
    sh -ec 'hostname far; mount -t sysfs none /sys; mount --bind /run/far-shm /dev/shm; exec sh -c "$0"' "$*"
END
chmod +x remote
"$@"
