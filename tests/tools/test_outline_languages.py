"""Each sample is checked twice: by the parser, and line by line against grep's sections."""

from textwrap import dedent

import pytest

from dagrep.tools.code.definitions import KINDS
from dagrep.tools.code.indentation import Nesting
from dagrep.tools.code.languages import language_of

SAMPLES = {
    "a.py": (
        '''
        @register(
            "cart",
        )
        class Cart:
            async def add(
                self, item
            ) -> None:
                note = """
        def fake():
        """
                def inner():
                    pass
                # a comment
                return inner
        LIMIT = 3
        ''',
        "class Cart 1-14, method Cart.add 5-14, function Cart.add.inner 11-12",
    ),
    "a.js": (
        """
        export class Cart extends Base {
          static async add(item) {
            if (item) {
              save(item);
            }
          }
          clear = () => {};
        }
        const total = async (items) => {
          return 1;
        };
        Cart.prototype.size = function () {};
        module.exports.load = function () {};
        const limit = 3;
        """,
        "class Cart 1-8, method Cart.add 2-6, method Cart.clear 7-7, function total 9-11, "
        "method Cart.size 12-12, function load 13-13",
    ),
    "a.ts": (
        """
        export interface Item {
          id: number;
        }
        type Id = string;
        @Injectable()
        export abstract class Cart<T> {
          @Log()
          private add(item: T): void {
            run();
          }
        }
        """,
        "interface Item 1-3, type Id 4-4, class Cart 5-11, method Cart.add 7-10",
    ),
    "a.tsx": (
        """
        export const Button = ({ label }: Props) => {
          return <b>{label}</b>;
        };
        """,
        "function Button 1-3",
    ),
    "a.go": (
        """
        package shop
        type Cart[T any] struct {
            items []T
        }
        func (c *Cart[T]) Add(item T) {
            run()
        }
        func New() {}
        """,
        "struct Cart 2-4, method Cart.Add 5-7, function New 8-8",
    ),
    "a.rs": (
        """
        #[derive(Debug)]
        pub struct Cart;
        impl<T> Store for shop::Cart<T>
        where
            T: Clone,
        {
            pub(crate) async fn add(&self) {
                run();
            }
        }
        mod tests {
            fn works() {}
        }
        """,
        "struct Cart 1-2, impl Cart 3-10, method Cart.add 7-9, module tests 11-13, "
        "function tests.works 12-12",
    ),
    "A.java": (
        """
        public class Cart {
            Cart() {}
            @Override
            public Map<String, Integer> add(Item item) throws Full {
                for (int i = 0; i < 3; i++) {
                    return save(item);
                }
            }
        }
        """,
        "class Cart 1-9, method Cart.Cart 2-2, method Cart.add 3-8",
    ),
    "a.c": (
        """
        #define TWICE(x) \\
            ((x) * 2)
        int declared(int a,
                     int b);
        typedef struct {
            int size;
        } cart_t;
        static const struct ops cart_ops = {
            .add = add,
        };
        static struct item *
        add(struct cart *cart)
        {
            for_each_item(cart) {
                struct item spare = { 0 };
            }
        #ifdef DEBUG
            check();
        #endif
        out:
            return 0;
        }
        """,
        "macro TWICE 1-2, type cart_t 5-7, variable cart_ops 8-10, function add 11-22",
    ),
    "a.cpp": (
        """
        namespace shop {
        template <class T>
        class Cart : public Base {
        public:
            ~Cart() {}
            void add(T item);
        };
        template <class T>
        int &Cart<T>::size() const {
            return count;
        }
        }
        """,
        "class Cart 2-7, method Cart.~Cart 5-5, method Cart.size 8-11",
    ),
    "a.cs": (
        """
        namespace Shop
        {
            public sealed class Cart
            {
                [Obsolete]
                public async Task<int> Add(Item item)
                {
                    return 1;
                }
            }
        }
        """,
        "class Cart 3-10, method Cart.Add 5-9",
    ),
    "a.rb": (
        """
        module Shop
          class Cart < Base
            def self.empty?
              true
            rescue Full
              false
            end
          end
        end
        """,
        "module Shop 1-9, class Shop.Cart 2-8, method Shop.Cart.empty? 3-7",
    ),
    "a.php": (
        """
        <?php
        final class Cart
        {
            public static function add($item)
            {
                return 1;
            }
        }
        """,
        "class Cart 2-8, method Cart.add 4-7",
    ),
    "a.kt": (
        """
        interface Store
        data class Cart(val id: Int) {
            override fun add(item: Item) {
                run()
            }
        }
        fun String.slug() = this
        """,
        "interface Store 1-1, class Cart 2-6, method Cart.add 3-5, function slug 7-7",
    ),
    "a.swift": (
        """
        struct Cart {
            init() {}
        }
        extension Cart {
            mutating func add(_ item: Item) {
                run()
            }
        }
        """,
        "struct Cart 1-3, method Cart.init 2-2, extension Cart 4-8, method Cart.add 5-7",
    ),
    "a.scala": (
        "object Cart {\n  def add(a: Int) = a\n}\n",
        "object Cart 1-3, method Cart.add 2-2",
    ),
    "a.lua": ("function Cart:add(item)\n  run()\nend\n", "method Cart.add 1-3"),
    "deploy": (
        "#!/usr/bin/env bash\nbuild-all() {\n  make\n}\nfunction ship {\n  :\n}\nship\n",
        "function build-all 2-4, function ship 5-7",
    ),
}


def full_name(row):
    return ".".join(filter(None, [row["parent"], row["name"]]))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("path", SAMPLES)
def test_definitions_and_sections(folder, path, ending):
    source, expected = SAMPLES[path]
    source = dedent(source).lstrip().replace("\n", ending)
    result = folder.write({path: source}).run("outline", path=path)
    listed = [f"{r['kind']} {full_name(r)} {r['line']}-{r['end_line']}" for r in result.rows]
    assert (", ".join(listed), result.note_texts) == (expected, [])

    numbers = range(1, source.count("\n") + 1)
    innermost = dict.fromkeys(numbers)
    for row in result.rows:
        innermost |= dict.fromkeys(range(row["line"], row["end_line"] + 1), full_name(row))
    for order in (numbers, reversed(numbers)):
        nesting = Nesting(source, language_of(path, source))
        assert {number: nesting.section(number) for number in order} == innermost


def test_every_grammar_has_a_sample():
    grammars = {language_of(path, source).grammar for path, (source, _) in SAMPLES.items()}
    assert grammars == set(KINDS)
