// The compiler emits only JavaScript. Everything else under src/ that runs (Lua, HTML, CSS) is copied beside it.
import { chmodSync, cpSync } from 'node:fs';

cpSync('src', 'dist', { recursive: true, filter: (path) => !/(\.ts|tsconfig\.json)$/.test(path) });
chmodSync('dist/cli/main.js', 0o755);
