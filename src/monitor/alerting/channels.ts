import { ConfigError } from '../../policy/config-error.ts';
import { SECOND } from '../../policy/duration.ts';
import type { AlertsConfig } from '../../policy/schema.ts';
import type { Notice } from './notice.ts';

/** Sends one notice, or rejects with a reason that is safe to log. */
export type Channel = (notice: Notice) => Promise<void>;

const TIMEOUT = 10 * SECOND;

/** The address is a secret, so a refusal does not quote it. */
function parseUrl(text: string, path: string[], schemes: string[]): URL {
  const url = URL.parse(text);
  if (url?.hostname && schemes.includes(url.protocol)) return url;
  const starts = schemes.map((scheme) => `${scheme}//`).join(' or ');
  const hint = `Start it with ${starts}, and percent-encode any / ? or # in a password.`;
  throw new ConfigError(['alerts', ...path], 'This is not an address to send to.', hint);
}

/** Slack reads these three characters as markup even in plain text, and its look-alikes read `@channel`. */
const asSlackText = (text: string): string =>
  text
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;')
    .replace(/\B@(?=\w)/g, '@\u200b');

function webhook(address: string): Channel {
  const url = parseUrl(address, ['webhook'], ['https:', 'http:']);
  if (url.username || url.password) {
    const hint = "Put the secret in the address's path or query.";
    throw new ConfigError(['alerts', 'webhook'], 'A webhook address cannot hold a user and password.', hint);
  }
  return async ({ subject, lines, facts }) => {
    const text = asSlackText([subject, ...lines].join('\n'));
    const response = await fetch(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ text, mrkdwn: false, unfurl_links: false, shelflife: facts }),
      // Following a redirect would turn the POST into a GET, and look like success.
      redirect: 'manual',
      signal: AbortSignal.timeout(TIMEOUT),
    }).catch((error: Error & { cause?: { code?: string } }) => {
      throw new Error(`${url.host} did not answer (${error.cause?.code ?? error.message})`);
    });
    await response.body?.cancel();
    if (!response.ok) throw new Error(`${url.host} answered ${response.status}`);
  };
}

function email({ smtp, from, to }: NonNullable<AlertsConfig['email']>): Channel {
  parseUrl(smtp, ['email', 'smtp'], ['smtps:', 'smtp:']);
  const recipients = [to].flat();
  for (const [key, addresses] of Object.entries({ from: [from], to: recipients })) {
    const bad = addresses.find((address) => !/\S@\S/.test(address));
    if (bad === undefined) continue;
    const hint = 'Write it like ops@example.com.';
    throw new ConfigError(['alerts', 'email', key], `${JSON.stringify(bad)} is not an email address.`, hint);
  }
  return async ({ subject, lines }) => {
    const { createTransport } = await import('nodemailer');
    const timeouts = { connectionTimeout: TIMEOUT, greetingTimeout: TIMEOUT, socketTimeout: TIMEOUT };
    const transport = createTransport({ url: smtp, ...timeouts });
    try {
      const headers = { 'Auto-Submitted': 'auto-generated' };
      await transport.sendMail({ from, to: recipients, subject, text: `${lines.join('\n')}\n`, headers });
    } finally {
      transport.close();
    }
  };
}

/** The channels of a config, by name. Throws if one of them could never work. */
export function createChannels(config: AlertsConfig): Map<string, Channel> {
  const channels = new Map<string, Channel>();
  if (config.webhook) channels.set('webhook', webhook(config.webhook));
  if (config.email) channels.set('email', email(config.email));
  if (channels.size > 0) return channels;
  throw new ConfigError(
    ['alerts'],
    'There is nowhere to send alerts.',
    'Add `webhook` or `email`, or remove `alerts`.',
  );
}
