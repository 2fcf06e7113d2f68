import { Document, isCollection, visit } from 'yaml';
import type { Json, JsonObject } from '../json/json.ts';
import type { Risk } from '../policy/policy.ts';
import { escapeVariables } from '../policy/variables.ts';
import { maskSecrets } from '../text/secrets.ts';
import { clip, visible } from '../text/visible.ts';

const MAX_COMMENT = 220;
/** A collection whose JSON is no longer than this is written on one line. */
const INLINE = 80;

export interface ToolDraft {
  name: string;
  /** May hold other people's text. */
  comments: string[];
  risk: Risk;
  why: string;
  untrusted: boolean;
  grounded: string[];
  /** Expressions by unit. */
  spends: Record<string, string | number>;
  parameters?: JsonObject;
}

export interface BudgetDraft {
  name: string;
  comment: string;
  budget: { unit: string; per: 'run' | 'tenant'; limit: number; window?: 'day' };
}

export function toolLines({ name, comments, risk, why, untrusted, grounded, spends, parameters }: ToolDraft): string[] {
  const body = [
    `risk: ${risk} ${comment(why)}`,
    ...(untrusted ? [`untrusted: true ${comment('it seems to read what strangers wrote')}`] : []),
    ...(grounded.length > 0 ? yaml({ grounded }) : []),
    ...(Object.keys(spends).length > 0 ? yaml({ spends }) : []),
    ...(parameters ? yaml({ parameters }) : []),
  ];
  const key = /^[A-Za-z_][\w.-]*$/.test(name) && !/^(true|false|null)$/i.test(name) ? name : quoted(name);
  return indent([...comments.map(comment), `${key}:`, ...indent(body)]);
}

export function budgetLines({ name, comment: words, budget }: BudgetDraft): string[] {
  const members = Object.entries(budget).map(([key, value]) => `${key}: ${value}`);
  return indent([comment(words), `${name}: { ${members.join(', ')} }`]);
}

/** One line, whatever `text` holds: nothing in it can end the comment or steer a terminal. */
export function comment(text: string): string {
  const words = maskSecrets(text.slice(0, 2000)).replace(/\s+/g, ' ').trim();
  return `# ${visible(clip(words, MAX_COMMENT)).replace(/[\ufffe\uffff]/g, '?')}`.trimEnd();
}

export function indent(lines: string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

function yaml(value: Json): string[] {
  const escaped = JSON.parse(JSON.stringify(value), (_, one) => (typeof one === 'string' ? escapeVariables(one) : one));
  const document = new Document(escaped, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && !/^[\w$][\w$. -]*$/.test(node.value)) node.type = 'QUOTE_DOUBLE';
    },
    Collection(_, node) {
      if (node === document.contents || !isCollection(node) || JSON.stringify(node).length > INLINE) return;
      node.flow = true;
    },
  });
  // Anything hidden stands within double quotes, where an escape means the same.
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }).trimEnd().split('\n').map(escapeHidden);
}

function quoted(text: string): string {
  return escapeHidden(JSON.stringify(text));
}

function escapeHidden(line: string): string {
  return line.replace(/[^ -~]/gu, (character) =>
    visible(character) === character ? character : `\\U${character.codePointAt(0)?.toString(16).padStart(8, '0')}`,
  );
}
