int twice(int number);

int twice(int number)
{
    return number > 100 ? 0 : 2 * number;
}
