int twice(int number);

int main(void)
{
    return twice(2) != 4;
}
