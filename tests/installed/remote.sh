#!/bin/bash
# remote.sh PACKAGES: follows docs/clusters.md with a real Slurm and a real SSH server, on a network of their own.
set -Eeuo pipefail
packages=$1 source=$(realpath "$(dirname "$0")/../..")
[[ ${IS_APART:-} ]] || IS_APART=1 exec unshare --net --mount --uts --pid --fork --mount-proc --kill-child "$0" "$@"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'echo "failed at line $LINENO" >&2; tail -n 20 "$work"/*.{log,out} >&2' ERR
cd "$work"
tar -xzf "$packages"/*.tar.gz --strip-components=1
export PATH=$work/bin:/usr/sbin:$PATH HOME=$work
hostname localhost
ip link set lo up
# Slurm resolves names only on a host that has an address besides the loopback one.
ip link add inner type veth peer name outer
ip address add 192.0.2.1/24 dev inner
mount -t tmpfs none /run

# The lines of the manual's example that follows a heading.
example() {
    awk -v heading="## $1" '$0 == heading { on = 1 } on && /^    / { print substr($0, 5); seen = 1; next } seen { exit }' "$source/docs/clusters.md"
}
eventually() {
    for _ in $(seq 600); do "$@" && return || sleep 0.1; done
    false
}

echo Slurm
export SLURM_CONF=$work/slurm.conf
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldLogFile=$work/controller.log
SlurmdLogFile=$work/node.log
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=all Nodes=ALL Default=YES
END
mkdir state spool
mungekey --keyfile munge.key
munged --force --key-file munge.key --socket "$work/munge.socket" --pid-file "$work/munge.pid" --log-file "$work/munge.log" --seed-file "$work/munge.seed" 2>/dev/null
slurmctld
slurmd
is_idle() { [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }
eventually is_idle
mpicc.openmpi -O1 -g -o app "$source/tests/programs/mpi_ring.c"
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_mpi_yield_when_idle=1
example Slurm >job.sh
timeout 120 sbatch --wait job.sh >/dev/null
sum='select count(distinct rank) ranks, count(*) = count(end_ns) matched from messages'
[[ $(hetscope query app-1.trace --csv "$sum") == $'ranks,matched\n4,1' ]]
grep -c 'calls by 4 ranks' slurm-1.out | grep -qx 1
timeout 120 hetscope record -q -o outer.trace -- srun --mpi=pmix -n 4 ./app >/dev/null
[[ $(hetscope query outer.trace --csv "$sum") == $'ranks,matched\n4,1' ]]

echo SSH
mkdir /run/sshd
ssh-keygen -q -t ed25519 -N '' -f host
ssh-keygen -q -t ed25519 -N '' -f user
cat >sshd_config <<END
HostKey $work/host
AuthorizedKeysFile $work/user.pub
StrictModes no
SetEnv PATH=$PATH
ForceCommand cd $work && eval "\$SSH_ORIGINAL_COMMAND"
END
cat >ssh_config <<END
IdentityFile $work/user
User root
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
ProxyCommand unshare --net sh -c 'ip link set lo up; exec /usr/sbin/sshd -i -f $work/sshd_config'
END
# With no terminal here, it takes a second -t to get one there.
ssh() { exec /usr/bin/ssh -q -t -F ssh_config "$@"; }
eval "$(example SSH)" >view.out </dev/null &
eventually grep -qs token= view.out
url=$(grep -o 'http://[^[:space:]]*' view.out)
has_report() { curl --silent --noproxy '*' "${url%%\?*}api/report?${url#*\?}" | grep MPI_Send >/dev/null; }
eventually has_report
# The viewer goes with the connection.
pkill -x ssh
is_gone() { ! pgrep -x hetscope >/dev/null; }
eventually is_gone
