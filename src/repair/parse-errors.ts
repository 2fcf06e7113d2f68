/** Ollama's tool parsers share neither a code nor a wording. */
const PARSE_ERRORS = [
  /failed to parse (?:JSON|XML|tool call|[\w-]+ tool call)/i,
  /error parsing tool call|tool call parsing failed|invalid tool call/i,
  /empty (?:function|tool) name|XML syntax error/i,
  /^tool ['"].*['"] not found/,
  // Go's JSON and XML decoders, as some parsers pass them on.
  /^invalid character '.{1,8}' (?:looking for|after|in) |^unexpected end of JSON input|^expected element type </,
];

/** Whether an error from Ollama's chat says that it could not parse the model's call, so that a re-ask may help. */
export function isParseError(text: string): boolean {
  const start = text.slice(0, 300);
  return PARSE_ERRORS.some((wording) => wording.test(start));
}
