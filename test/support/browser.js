import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable', 'chrome.exe'];
const MAC_CHROME = '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome';
const OFFLINE = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost',
];

/** Starts the Chromium that SHELFLIFE_CHROMIUM names, or else the one that is installed. */
export function launchBrowser() {
  const onPath = process.env.PATH.split(delimiter).flatMap((dir) => NAMES.map((name) => join(dir, name)));
  const executablePath = process.env.SHELFLIFE_CHROMIUM ?? [...onPath, MAC_CHROME].find(existsSync);
  if (!executablePath) {
    throw new Error(
      'The dashboard tests need Chromium. Install it (apt-get install chromium), or set SHELFLIFE_CHROMIUM to its path.',
    );
  }
  return chromium.launch({ executablePath, args: OFFLINE });
}
