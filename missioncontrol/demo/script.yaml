project:
  name: till
  check_command: python3 -B -m unittest
  brief: A small library for a shop's checkout. Amounts are whole cents, never floats. Every change comes with a test.

files:
  README.md: |
    # till

    Carts and bills for a small shop. Run the tests with `python3 -m unittest`.
  .gitignore: |
    __pycache__/
  cart.py: |
    class Cart:
        def __init__(self):
            self.lines = []

        def add(self, name, cents, quantity=1):
            self.lines.append((name, cents, quantity))

        def total(self):
            return sum(cents * quantity for _, cents, quantity in self.lines)
  test_cart.py: |
    import unittest

    from cart import Cart


    class CartTest(unittest.TestCase):
        def test_the_total_counts_quantities(self):
            cart = Cart()
            cart.add("Tea", 250, quantity=2)
            self.assertEqual(cart.total(), 500)

tasks:
- title: Split a bill between people
  description: Add `split(cents, people)`. The shares must add up to the bill exactly.
  priority: high
- title: Add percentage discounts
  description: Add `discounted(cents, percent)`, rounding in the customer's favour.

mission:
  title: Print receipts
  description: Customers ask for a receipt, and `cart.py` can only give a total in cents.
  steps:
  - title: Format cents as money
    description: Add `money(cents)`, which gives `$12.50`.
  - title: List a cart's lines
    description: Add `describe(line)`, which gives `2 x Tea`.
    depends_on: []
  - title: Print a receipt for a cart
    description: Add `receipt(cart)`, with a row for each line and the total.
    depends_on: [1, 2]

# A scene is the model's replies in one run. A task has `work`, perhaps `rework` for when it comes back, and a `verdict`.
scenes:
  Split a bill between people:
    work:
    - say: I will see how amounts are kept first.
      call: {read_file: {path: cart.py}}
    - say: Whole cents. Each person pays the bill divided by the number of people.
      call:
        write_file:
          path: bills.py
          content: |
            def split(cents, people):
                return [cents // people] * people
    - call:
        write_file:
          path: test_bills.py
          content: |
            import unittest

            from bills import split


            class SplitTest(unittest.TestCase):
                def test_an_even_bill(self):
                    self.assertEqual(split(900, 3), [300, 300, 300])

                def test_no_cent_is_lost(self):
                    self.assertEqual(sum(split(1000, 3)), 1000)
    - call: {submit: {summary: "Added `split`, with tests."}}
    rework:
    - say: The check is right. Dividing 1000 by 3 drops a cent, so the remainder has to go to somebody.
      call:
        edit_file:
          path: bills.py
          old: "    return [cents // people] * people"
          new: |2-
                share, extra = divmod(cents, people)
                return [share + (place < extra) for place in range(people)]
    - say: This time I run the tests myself.
      call: {shell: {command: python3 -B -m unittest}}
    - call: {submit: {summary: "Added `split`. The first people each pay one of the leftover cents."}}
    verdict: The shares add up and differ by a cent at most, and a test holds the uneven case.

  Add percentage discounts:
    work:
    - say: Floor division keeps this in whole cents, and rounds towards the customer.
      call:
        write_file:
          path: discounts.py
          content: |
            def discounted(cents, percent):
                if not 0 <= percent <= 100:
                    raise ValueError("A discount is between 0 and 100 percent.")
                return cents * (100 - percent) // 100
    - call:
        write_file:
          path: test_discounts.py
          content: |
            import unittest

            from discounts import discounted


            class DiscountTest(unittest.TestCase):
                def test_it_rounds_down(self):
                    self.assertEqual(discounted(999, 10), 899)
    - call: {shell: {command: python3 -B -m unittest}}
    - call: {submit: {summary: "Added `discounted`, which rounds down and refuses impossible percentages."}}
    verdict: No floats, the bounds are checked, and the rounding is tested.

  Format cents as money:
    work:
    - call:
        write_file:
          path: money.py
          content: |
            def money(cents):
                return f"${cents // 100}.{cents % 100:02}"
    - call:
        write_file:
          path: test_money.py
          content: |
            import unittest

            from money import money


            class MoneyTest(unittest.TestCase):
                def test_cents_have_two_places(self):
                    self.assertEqual(money(1205), "$12.05")
    - call: {submit: {summary: "Added `money`."}}
    verdict: Small, and the leading zero is tested.

  List a cart's lines:
    work:
    - call:
        write_file:
          path: lines.py
          content: |
            def describe(line):
                name, _, quantity = line
                return f"{quantity} x {name}"
    - call:
        write_file:
          path: test_lines.py
          content: |
            import unittest

            from lines import describe


            class LineTest(unittest.TestCase):
                def test_the_quantity_comes_first(self):
                    self.assertEqual(describe(("Tea", 250, 2)), "2 x Tea")
    - call: {submit: {summary: "Added `describe`."}}
    verdict: It does what the step asks.

  Print a receipt for a cart:
    work:
    - say: Both earlier steps have landed, so this only puts them together.
      call:
        write_file:
          path: receipts.py
          content: |
            from lines import describe
            from money import money


            def receipt(cart):
                rows = [(describe(line), line[1] * line[2]) for line in cart.lines]
                return "\n".join(f"{text:<20}{money(cents):>8}" for text, cents in [*rows, ("Total", cart.total())])
    - call:
        write_file:
          path: test_receipts.py
          content: |
            import unittest

            from cart import Cart
            from receipts import receipt


            class ReceiptTest(unittest.TestCase):
                def test_it_ends_with_the_total(self):
                    cart = Cart()
                    cart.add("Tea", 250, quantity=2)
                    self.assertEqual(receipt(cart).splitlines()[-1].split(), ["Total", "$5.00"])
    - call: {shell: {command: python3 -B -m unittest}}
    - call: {submit: {summary: "Added `receipt`, built on `describe` and `money`."}}
    verdict: It reuses both helpers, and the total is tested.

  Refuse quantities below one:
    work:
    - call:
        edit_file:
          path: cart.py
          old: "        self.lines.append("
          new: |2-
                    if quantity < 1:
                        raise ValueError("A quantity is at least 1.")
                    self.lines.append(
    - call:
        write_file:
          path: test_quantities.py
          content: |
            import unittest

            from cart import Cart


            class QuantityTest(unittest.TestCase):
                def test_a_negative_quantity_is_refused(self):
                    with self.assertRaises(ValueError):
                        Cart().add("Tea", 250, quantity=-1)
    - call: {submit: {summary: "`Cart.add` now refuses a quantity below one."}}
    verdict: That closes the hole, with a test.

unknown_task:
- call:
    ask_operator:
      question: >-
        The demo's model only replays a script, and this task is not in it. Cancel it here, and run `missioncontrol up`
        with a real model to have it done.

chat:
- say: "I am a replay, so I give every message the same answer: `Cart.add` takes a negative quantity, which pays the
    customer. That deserves a task."
  call:
    create_task:
      project: 1
      title: Refuse quantities below one
      description: "`Cart.add` should raise `ValueError` for a quantity below one."
- say: You can follow it on the Tasks page.

otherwise:
- say: The demo's script has nothing for this. A real model would take it from here.
