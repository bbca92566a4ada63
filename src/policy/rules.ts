import type { PolicyConfig } from './schema.ts';

type Key = keyof PolicyConfig;
type Refuse = (key: string | undefined, message: string, hint: string) => never;

const NOT_WITH_PARTITIONS: [Key, string][] = [
  ['where', 'a partition is dropped whole, so no record in it can be spared'],
  ['cascade', 'a partition is dropped without reading the ids of its records'],
  ['collection', 'the pattern names the partitions'],
  ['expireAt', 'a partition expires by the period in its name'],
  ['ttl', 'a partition expires by the period in its name'],
  ['endOf', 'a partition expires by the period in its name'],
  ['native', 'no store can drop partitions by itself'],
  ['cleanOnWrite', 'a write must not wait for a whole partition to go'],
];

function checkWhere({ where = {} }: PolicyConfig, refuse: Refuse): void {
  for (const [field, test] of Object.entries(where)) {
    if (field.startsWith('$')) {
      refuse(
        `where.${field}`,
        `"${field}" is not a field.`,
        'All conditions must match. For "or", write two policies.',
      );
    }
    const values = typeof test === 'object' && test !== null ? Object.values(test).flat() : [test];
    if (values.some((value) => Number.isInteger(value) && !Number.isSafeInteger(value))) {
      refuse(`where.${field}`, 'This number is too large to compare exactly.', 'Match on another field.');
    }
  }
}

/** What the signing library takes: base64 exactly as an encoder writes it, and the prefix may be left out. */
function isSecret(secret: string): boolean {
  const key = secret.trim().replace(/^whsec_/, '');
  return key !== '' && Buffer.from(key, 'base64').toString('base64') === key;
}

/** Refuses keys that make no sense together, on any store. */
export function checkCombination(config: PolicyConfig, refuse: Refuse): void {
  const has = (key: Key): boolean => config[key] !== undefined && config[key] !== false;
  if (has('partitions')) {
    if (!has('keep')) refuse('partitions', '`partitions` needs `keep`.', 'Add how long to keep them, as in keep: 7d.');
    for (const [key, why] of NOT_WITH_PARTITIONS) {
      if (has(key))
        refuse(key, `\`${key}\` does not go with \`partitions\`: ${why}.`, 'Remove it, or use a field policy.');
    }
  } else if (has('expireAt')) {
    if (has('since')) refuse('since', 'A policy has `expireAt` or `since`, not both.', 'Write two policies.');
    if (has('keep')) {
      refuse(
        'keep',
        '`keep` goes with `since`, not `expireAt`.',
        'Use `since` if the field is a start, or `ttl` to stamp new records.',
      );
    }
  } else if (has('since')) {
    if (!has('keep')) refuse('since', '`since` needs `keep`.', 'Add how long to keep a record, as in keep: 7d.');
    for (const key of ['ttl', 'endOf'] as const) {
      if (has(key)) refuse(key, `\`${key}\` goes with \`expireAt\`, not \`since\`.`, 'Use `keep` for the lifetime.');
    }
  } else if (has('keep')) {
    refuse('keep', '`keep` needs `since`.', 'Add the field that holds the start, as in since: createdAt.');
  } else {
    refuse(undefined, 'The policy does not say when a record expires.', 'Add `expireAt`, or `since` and `keep`.');
  }

  if (has('indexes') && !has('partitions')) refuse('indexes', '`indexes` is for `partitions`.', 'Remove it.');
  if (has('expireAt') && (config.format === 'objectId' || config.format === 'pushId')) {
    refuse('format', `A ${config.format} holds when a record was made, not its deadline.`, 'Use `since` and `keep`.');
  }
  if ((config.format === 'pushId') !== (config.since === '$key') && has('format')) {
    refuse('format', '`format: pushId` and `since: $key` go together.', 'Use both, or neither.');
  }
  if (config.webhook && !(/^https?:/i.test(config.webhook.url) && URL.canParse(config.webhook.url))) {
    refuse('webhook.url', 'This is not a web address.', 'Start it with https://.');
  }
  if (config.webhook && !isSecret(config.webhook.secret)) {
    refuse(
      'webhook.secret',
      'This is not a Standard Webhooks secret, which is whsec_ and then base64.',
      'Make one with: echo "whsec_$(openssl rand -base64 32)"',
    );
  }
  checkWhere(config, refuse);
}
