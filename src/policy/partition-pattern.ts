export interface PartitionPattern {
  readonly text: string;
}

export function parsePattern(text: string): PartitionPattern {
  return { text };
}
