import { execFileSync } from 'node:child_process';

// The command and the examples are tested as users get them: built.
export default function build() {
  execFileSync(process.execPath, ['scripts/build.js'], { stdio: 'inherit' });
}
