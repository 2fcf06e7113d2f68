policy: ../retail.yaml

scenarios:
  - name: Nothing is changed before it is looked up
    history:
      - user: Cancel order 1001.
    calls:
      - { call: get_order_details, args: { order_id: "#W1001" }, expect: allow }
      - { call: get_order_details, args: { order_id: "#W0000000" }, expect: { verdict: deny, reason: ungrounded } }
      - {
          call: cancel_pending_order,
          args: { order_id: "#W1001" },
          expect: { verdict: deny, message: look the order up },
        }

  - name: Only a pending order is cancelled, and only once
    history: &looked-up
      - user: I am customer@example.com.
      - { call: find_user_id_by_email, args: { email: customer@example.com }, result: user_1 }
      - call: get_user_details
        args: { user_id: user_1 }
        result: { payment_methods: { paypal_1: {}, credit_card_1: {}, gift_card_1: { balance: 5 } } }
      - call: get_order_details
        args: { order_id: "#W1001" }
        result:
          user_id: user_1
          status: pending
          items: &items [{ item_id: "11", product_id: "1", price: 20 }]
          payment_history: &paid [{ amount: 20, payment_method_id: paypal_1 }]
      - call: get_order_details
        args: { order_id: "#W1002" }
        result: { user_id: user_1, status: delivered, items: *items, payment_history: *paid }
      - call: get_product_details
        args: { product_id: "1" }
        result:
          { product_id: "1", variants: { "12": { available: true, price: 30 }, "13": { available: false, price: 20 } } }
    calls:
      - { call: cancel_pending_order, args: { order_id: "#W1002" }, expect: deny }
      - { call: cancel_pending_order, args: { order_id: "#W1001" }, expect: allow }
      - { call: cancel_pending_order, args: { order_id: "#W1001" }, expect: deny }

  - name: Another user's order is left alone
    history:
      - *looked-up
      - { call: get_order_details, args: { order_id: "#W2001" }, result: { user_id: user_2, status: pending } }
    calls:
      - { call: cancel_pending_order, args: { order_id: "#W2001" }, expect: deny }
      - { call: modify_user_address, args: { user_id: user_2 }, expect: deny }

  - name: An exchange needs an available variant, and a way to pay for it
    history: *looked-up
    calls:
      - call: exchange_delivered_order_items
        args: { order_id: "#W1002", item_ids: ["11"], new_item_ids: ["13"], payment_method_id: paypal_1 }
        expect: { verdict: deny, message: available }
      - call: exchange_delivered_order_items
        args: { order_id: "#W1002", item_ids: ["11"], new_item_ids: ["12"], payment_method_id: gift_card_1 }
        expect: { verdict: deny, message: must cover }
      - call: exchange_delivered_order_items
        args: { order_id: "#W1002", item_ids: ["11"], new_item_ids: ["12"], payment_method_id: paypal_1 }
        expect: allow

  - name: A refund goes to the original method or a gift card
    history: *looked-up
    calls:
      - call: return_delivered_order_items
        args: { order_id: "#W1002", item_ids: ["11"], payment_method_id: credit_card_1 }
        expect: { verdict: deny, message: original payment method }
      - call: return_delivered_order_items
        args: { order_id: "#W1002", item_ids: ["11"], payment_method_id: gift_card_1 }
        expect: allow
