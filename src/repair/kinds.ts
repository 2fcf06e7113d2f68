/** What was repaired. A closed set, because it is a metric label. */
export type RepairKind =
  /** A call written as text. */
  | 'text_call'
  /** A decorated or differently cased tool name. */
  | 'tool_name'
  /** An argument's name in another case. */
  | 'argument_name'
  /** A number, boolean, array or object sent as a string. */
  | 'string_value'
  /** A member of an enum in another case or type. */
  | 'enum_value'
  /** A null or empty optional argument. */
  | 'blank_optional'
  /** Arguments or a value inside an envelope. */
  | 'wrapped';
