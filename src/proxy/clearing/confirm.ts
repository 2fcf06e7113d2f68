import type { Decision } from '../../gate/decision.ts';
import { canonical } from '../../json/json.ts';
import { named } from '../../sessions/ids.ts';
import type { Session } from '../../sessions/session.ts';
import type { Transaction } from '../../store/store.ts';
import { digest } from '../../text/digest.ts';
import { randomId } from '../../text/id.ts';
import { visible } from '../../text/visible.ts';
import type { Exchange } from '../exchange/exchange.ts';
import type { Proposal } from '../exchange/proposal.ts';
import type { Granted } from './dispatch.ts';

const CONFIRM = 'confirm';

/** What the session holds between the question and the user's next message. */
interface Question {
  proposal: Proposal;
  /** The question as the user saw it, and as the agent got it. */
  spellings: string[];
  expires: number;
  run: string;
  turns: number;
}

/** The exact calls, in the proxy's own words. The model's values stand in a code block that they cannot close. */
export function statement({ policy }: Exchange, decisions: Decision[]): string {
  const inert = (value: unknown) => visible(JSON.stringify(value)).replaceAll('`', '\\u0060');
  const calls = decisions.map(({ call }) => {
    const effect = call.effect === undefined ? '' : `\neffect: ${inert(call.effect)}`;
    return `${inert(call.name).slice(1, -1)} ${inert(call.arguments)}${effect}`;
  });
  const reasons = new Set(decisions.filter(({ verdict }) => verdict === 'confirm').map(({ message }) => message));
  return [
    `Please confirm this before it is run. ${[...reasons].join(' ')}`.trim(),
    `\`\`\`text\n${calls.join('\n')}\n\`\`\``,
    `Reply "${policy.approvals.yes[0]}" to go ahead. Any other reply cancels it.`,
  ].join('\n\n');
}

/** A yes is for the effects that the user saw. */
function effectsOf(decisions: Decision[]): string {
  return digest(canonical(decisions.map(({ call }) => call.effect ?? null)));
}

/** The part of a transaction that leaves the question open. */
export function asking(
  exchange: Exchange,
  proposal: Proposal,
  decisions: Decision[],
  spellings: string[],
): Transaction {
  const question: Question = {
    proposal: {
      ...proposal,
      content: '',
      thinking: '',
      confirmed: { question: randomId(8), effects: effectsOf(decisions) },
    },
    spellings,
    expires: exchange.services.store.now() + exchange.policy.approvals.expires,
    run: exchange.run.name,
    turns: exchange.turns,
  };
  return { writes: [[exchange.session.key, CONFIRM, JSON.stringify(question)]] };
}

function openQuestion(session: Session): Question | undefined {
  const stored = session.get(CONFIRM);
  return stored ? JSON.parse(stored) : undefined;
}

/** The calls that the request's last message says yes to, if it does. Any other message drops the question. */
export async function confirmedCalls(exchange: Exchange): Promise<Proposal | undefined> {
  const { session, messages, policy, services } = exchange;
  const question = openQuestion(session);
  if (!question) return undefined;
  const [asked, answer] = messages.filter(({ role }) => role !== 'system').slice(-2);
  const words = answer?.role === 'user' && answer.content.length < 100 && !answer.images ? answer.content : '';
  const isYes = policy.approvals.yes.includes(
    words
      .toLowerCase()
      .replace(/[\s.!。！]+$/, '')
      .trim(),
  );
  const wasAsked = asked?.role === 'assistant' && question.spellings.some((text) => asked.content.includes(text));
  if (isYes && wasAsked && question.expires > services.store.now()) {
    // The yes belongs to the run that asked for it.
    Object.assign(exchange, { run: named(question.run), turns: question.turns });
    return question.proposal;
  }
  // A chat UI asks for a title or for suggestions before the user has answered, and offers no tools for that.
  if (question.proposal.form === 'tools' && exchange.conversation.tools.length === 0) return undefined;
  await exchange.save({ writes: [[session.key, CONFIRM, null]] });
  return undefined;
}

/** Allows the calls that the user has said yes to. Undefined if another try of the request has used that yes. */
export function applyConfirmation({ session }: Exchange, proposal: Proposal, judged: Decision[]): Granted | undefined {
  const yes = proposal.confirmed;
  if (yes && yes.question !== openQuestion(session)?.proposal.confirmed?.question) return undefined;
  const confirmed = yes !== undefined && yes.effects === effectsOf(judged);
  const decisions = judged.map((decision): Decision => {
    if (decision.verdict !== 'confirm') return decision;
    if (confirmed) return { ...decision, verdict: 'allow', reason: 'confirmed' };
    // With no chat to ask in, an operator is asked.
    return proposal.form === 'direct' ? { ...decision, verdict: 'ask' } : decision;
  });
  if (!yes) return { decisions, spent: {} };
  return { decisions, spent: { expect: [session.unchanged(CONFIRM)], writes: [[session.key, CONFIRM, null]] } };
}
