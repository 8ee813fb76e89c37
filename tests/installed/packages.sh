#!/bin/bash
# packages.sh PACKAGES OLD_ROOT clone|no-clone: installs hetscope in each way, outside the checkout, and uses it as
# an ordinary user whose home is read-only, with spaces in the paths.
set -Eeuo pipefail
packages=$1 old_root=$2 source=$(realpath "$(dirname "$0")/../..")
[[ ${IS_APART:-} ]] || IS_APART=1 exec unshare --mount --pid --fork --mount-proc --kill-child "$0" "$@"
work=$(mktemp -d "/tmp/hetscope test.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
trap 'echo "failed at line $LINENO" >&2' ERR
chmod 755 "$work"
cd "$work"

cc -O1 -g -pthread -o locks "$source/tests/programs/locks.c"
mkdir 'my home'
as_user() {
    setpriv --reuid=nobody --regid=nogroup --clear-groups env -i PATH=/usr/bin:/bin HOME="$work/my home" "$@"
}
works() {
    rm -rf 'my run'
    install -d -o nobody 'my run' 'my run/tmp'
    (
        cd 'my run'
        as_user "$1" record -q -- ../locks 1000
        as_user "$1" report | grep 'pthread_mutex_lock .*1,000' >/dev/null
        [[ $(as_user "$1" query --csv "select count(*) n from calls where name glob 'pthread_mutex_*lock'") == $'n\n2000' ]]
    )
}

echo 'the tarball'
tar -xzf "$packages"/*.tar.gz
works "$work"/hetscope-*/bin/hetscope
man -l hetscope-*/share/man/man1/hetscope-record.1 | grep -e --min-duration >/dev/null
zsh -n hetscope-*/share/zsh/site-functions/_hetscope
[[ $(bash -c '. hetscope-*/share/bash-completion/completions/hetscope
              COMP_WORDS=(hetscope record --sam) COMP_CWORD=2; _hetscope hetscope --sam record; echo $COMPREPLY') == --sample ]]

echo 'the same on glibc 2.28 alone'
mkdir -p old/{lib64,proc,tmp,dev}
cp -a "$old_root"/lib64/. old/lib64
cp "$old_root"/../../lib/libgcc_s.so.1 old/lib64
cp -a hetscope-* old/tools
"$old_root"/../../cc -O1 -pthread -o old/locks "$source/tests/programs/locks.c"
chmod 1777 old/tmp
# In a namespace of its own, which is gone before the folder is removed.
inside() {
    unshare --mount sh -ec 'mount -t proc proc "$0/proc"; mount --rbind /dev "$0/dev"; exec chroot "$@"' "$1" "${@:2}"
}
inside old --userspec=65534:65534 old /tools/bin/hetscope record -q -o /tmp/t -- /locks 1000
inside old old /tools/bin/hetscope report /tmp/t | grep 'pthread_mutex_lock .*1,000' >/dev/null

echo 'the wheel'
/usr/bin/python3 -m venv 'my venv'
'my venv/bin/python' -m pip install --quiet --no-index "$packages"/*.whl
works "$work/my venv/bin/hetscope"

echo "Debian's packages, with the README's commands in a bare root"
lintian --allow-root --fail-on error,warning "$packages"/*.deb
bare=$(mktemp -d)
trap 'rm -rf --one-file-system "$work" "$bare"' EXIT
chmod 755 "$bare"
debootstrap --variant=minbase bookworm "$bare" >/dev/null
cp "$packages"/*.deb "$bare/tmp"
inside "$bare" "$bare" sh -c 'dpkg --install /tmp/*.deb' >/dev/null
commands=$(grep -m2 '^    hetscope ' "$source/README.md")
inside "$bare" --userspec=65534:65534 "$bare" env -i PATH=/usr/bin HOME=/nonexistent sh -ec "mkdir '/tmp/my run'; cd '/tmp/my run'; $commands" >report 2>&1
grep -w write report >/dev/null
if grep warning: report; then false; fi
# The preloaded library was the package's own.
[[ -z $(find "$bare" -name 'libhetscope-agent-*') ]]
for each in amd-dbgapi:amd-dbgapi/amd-dbgapi.h:amd_dbgapi_get_build_name hsa-amd-aqlprofile64:aqlprofile.h:aqlprofile_pmc_create_packets; do
    IFS=: read -r module header function <<<"$each"
    flags=$(PKG_CONFIG_LIBDIR=$bare/usr/lib/x86_64-linux-gnu/pkgconfig pkg-config --libs "$module")
    # shellcheck disable=SC2086
    printf '#include <%s>\nvoid *volatile kept = %s;\nint main(void) { return !kept; }\n' "$header" "$function" |
        cc -x c - -o "$bare/tmp/client" -I"$bare/usr/include" -L"$bare/usr/lib/x86_64-linux-gnu" $flags
    chroot "$bare" /tmp/client
done

[[ $3 == clone ]] || exit 0
echo 'cargo install, of the last commit'
git init --quiet --bare source.git
git -C source.git fetch --quiet --update-shallow "$source" HEAD:refs/heads/main
# Without optimising: what is tested is that a clone builds, and that the one file is enough.
CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0 \
    cargo install --quiet --locked --debug --root 'my cargo' --git "file://${work// /%20}/source.git" --branch main hetscope
works "$work/my cargo/bin/hetscope"
