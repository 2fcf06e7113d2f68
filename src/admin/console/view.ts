/** One tab of the console. It keeps its elements while another is shown. */
export interface View {
  element: HTMLElement;
  /** Called about once a second while the view is shown. */
  refresh(): Promise<void>;
  /** By `KeyboardEvent.key`; a capital letter needs Shift. */
  keys: Record<string, () => unknown>;
}
