# The retail domain of τ-bench (Sierra, MIT licence): its written policy, as rules.
# The agent is left to get the customer's yes. Add `- confirm: "true"` to a tool to have the proxy get it.

let:
  signedIn: calls("find_user_id_by_*").map(c, c.text).filter(id, id != null && id != "" && !id.startsWith("Error"))
  profiles: calls("get_user_details").map(c, c.result).filter(u, u != null)

  # Lookups and changes both answer with the order, so the latest answer is its state.
  # A change that has no answer yet leaves the state unknown.
  touches: calls("*_order*").filter(c, c.args.order_id == args.order_id && (c.result != null || c.name != "get_order_details"))
  states: touches.filter(c, c.name != "modify_pending_order_address").map(c, c.result)
  order: last(states)
  status: >-
    size(states) > 0 && order != null && order.user_id == first(signedIn) ? order.status : "unknown"

  methods: last(profiles).payment_methods
  original: order.payment_history[0].payment_method_id
  giftCard: args.payment_method_id.startsWith("gift_card")
  ordered: size(args.item_ids) > 0 && args.item_ids.all(id,
    size(args.item_ids.filter(other, other == id)) <= size(order.items.filter(item, item.item_id == id)))

  # For swaps: the old items, and the products in which the new ones were seen.
  old: args.item_ids.map(id, first(order.items.filter(item, item.item_id == id)))
  products: calls("get_product_details").map(c, c.result).filter(p, p != null)
  new: args.new_item_ids.map(id, last(products.filter(p, id in p.variants).map(p, {"product":p.product_id, "variant":p.variants[id]})))
  swappable: args.new_item_ids.all(id, !(id in args.item_ids) && products.exists(p, id in p.variants))
    && new.all(n, n.variant.available) && new.map(n, n.product) == old.map(item, item.product_id)
  difference: sum(new.map(n, n.variant.price)) - sum(old.map(item, item.price))

tools:
  calculate: { risk: read }
  think: { risk: read }
  list_all_product_types: { risk: read }
  find_user_id_by_email: { risk: read, grounded: [email] }
  find_user_id_by_name_zip: { risk: read, grounded: [zip] }
  get_product_details: { risk: read, grounded: [product_id] }
  get_order_details: { risk: read, grounded: { order_id: { prefix: "#W" } } }
  get_user_details: { risk: read, grounded: [user_id] }
  transfer_to_human_agents: { risk: reversible }

  modify_user_address:
    risk: reversible
    rules:
      - deny: size(signedIn) == 0 || args.user_id != first(signedIn)
        reason: Find the user by email, or by name and zip code, first. Change only that user's address.

  cancel_pending_order:
    risk: irreversible
    release: &failed text.startsWith("Error") # a change that failed changed nothing
    rules:
      - &known
        deny: status == "unknown"
        reason: Find the user by email, or by name and zip code, then look the order up with get_order_details. It must be that user's.
      - &pending
        deny: status != "pending"
        reason: Only an order whose status is exactly "pending" can be cancelled or changed. Tell the user.
      - &otherwise
        allow: "true"

  modify_pending_order_address:
    risk: reversible
    release: *failed
    rules: [*known, *pending]

  modify_pending_order_payment:
    risk: irreversible
    release: *failed
    grounded: [payment_method_id]
    rules:
      - *known
      - *pending
      - deny: args.payment_method_id == original || size(order.payment_history) > 1
        reason: The payment method can be changed once, and only to a different one.
      - deny: giftCard && methods[args.payment_method_id].balance < order.payment_history[0].amount
        reason: The gift card must cover the total. Ask for another payment method.
      - *otherwise

  modify_pending_order_items:
    risk: irreversible
    release: *failed
    grounded: [item_ids, new_item_ids, payment_method_id]
    rules:
      - *known
      - *pending
      - &ordered
        deny: "!ordered"
        reason: item_ids must be items of this order.
      - &swappable
        deny: "!swappable"
        reason: Give one new item for each old one, in the same order. Each must be a different, available variant of the same product. Check with get_product_details.
      - &covered
        deny: giftCard && methods[args.payment_method_id].balance < difference
        reason: The gift card must cover the price difference. Ask for another payment method.
      - *otherwise

  exchange_delivered_order_items:
    risk: irreversible
    release: *failed
    grounded: [item_ids, new_item_ids, payment_method_id]
    rules:
      - *known
      - &delivered
        deny: status != "delivered"
        reason: Only an order whose status is "delivered" can be returned or exchanged, and only once. For a pending order, use the modify tools.
      - *ordered
      - *swappable
      - *covered
      - *otherwise

  return_delivered_order_items:
    risk: irreversible
    release: *failed
    grounded: [item_ids, payment_method_id]
    rules:
      - *known
      - *delivered
      - *ordered
      - deny: "!giftCard && args.payment_method_id != original"
        reason: A refund goes to the original payment method or to one of the user's gift cards.
      - *otherwise
