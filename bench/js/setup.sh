# Sourced by run and wide, which set $here. It enters a temporary copy of js/
# that has its packages, those in NODE_MODULES if that is set.
export LANGSMITH_TRACING=false LANGCHAIN_TRACING_V2=false

tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT
trap 'exit 130' INT TERM
cp -R "$here/js" "$tmp"
chmod -R u+w "$tmp"
cd "$tmp/js"
if [ -n "${NODE_MODULES:-}" ]; then
	ln -s "$NODE_MODULES" node_modules
else
	npm install --ignore-scripts --no-package-lock --no-audit --no-fund >&2
fi
